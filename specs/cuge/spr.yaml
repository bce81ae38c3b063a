# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-spr
description: Is a sitcom's line a punchline
extends: _base.yaml
scenarios:
  spr:
    extends: _cuge
    source_status: unconfirmed
    source: &lines {file: ./cuge/spr.csv, types: {Utterance_id: int}}
    join: {source: *lines, on: Dialogue_id, as: dialogue, many: true}
    id: "{{ Dialogue_id }}-{{ Utterance_id }}"
    group: "dialogue {{ Dialogue_id }}"
    prompt: |-
      {% for line in dialogue | sort(attribute='Utterance_id') if line.Utterance_id <= Utterance_id -%}
      {{ line.Speaker }}：{{ line.Sentence }}
      {% endfor %}最后一句是笑点吗？请答是或否。
    choices: [否, 是]
    answer_index: "{{ Label }}"
    metrics: [{name: classification_f1, as: f1, positive: 是}]
    ignore: [lopsided-answers]
