# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet-recall
description: HELMET's recall, generated - JSON key-value and three RULER tasks, 8K to 128K
license: generated; the haystack is a public-domain novel
extends: _needles.yaml
scenarios:
  json_kv:
    extends: _multikey_3
    instruction: null
    prompt: |-
      {% set others = haystack | reject('in', needles) -%}
      {{ dict(zip(haystack | map(attribute='key'), haystack | map(attribute='value'))) | tojson(0) }}

      Look up each key in the JSON object above, and give its value.

      {% for pair in others[others | length // 3::others | length // 2 + 1] -%}
      Key: {{ pair.key }}
      Value: {{ pair.value }}

      {% endfor %}Key: {{ asked[0] }}
    cue: "\nValue:"
    length: {depths: [0, 0.2, 0.4, 0.6, 0.8, 1]}
    generate: {max_tokens: 100}
    metrics: [substring_match]
  multikey_2: {extends: _multikey_2, generate: {max_tokens: 50}}
  multikey_3: {extends: _multikey_3, generate: {max_tokens: 100}}
  multivalue: {extends: _multivalue, generate: {max_tokens: 50}}

aggregates:
  recall:
    by: length
    mean: [json_kv.substring_match, multikey_2.recall, multikey_3.recall, multivalue.recall]
