# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-math23k
description: Arithmetic word problems
extends: _base.yaml
scenarios:
  math23k:
    extends: _cuge
    source_status: unconfirmed
    source: {file: ./cuge/math23k.jsonl}
    vars:
      # An answer is written as 12, 80%, ((2)/(5)) or 1((1)/(2)).
      parts: "{{ (ans | regex_replace('[()/%]', ' ')).split() }}"
      number: >-
        {{ (parts[0] | int * parts[2] | int + parts[1] | int) ~ '/' ~ parts[2] if parts | length == 3 else parts | join('/') }}
    instruction: "请解答应用题，把得数写在最后。\n\n"
    prompt: "题目：{{ original_text }}"
    answer: "{{ [number ~ '%', number ~ '/100'] if '%' in ans | string else [number] }}"
    generate: {max_tokens: 512, stop: ["题目："]}
    metrics: [{name: number_match, as: accuracy}]
    ignore: [gold-in-prompt]
