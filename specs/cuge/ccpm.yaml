# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-ccpm
description: Which line of classical verse says what a modern sentence does
extends: _base.yaml
scenarios:
  ccpm:
    extends: _choice
    source_status: real
    source: {file: ./cuge/ccpm.jsonl}
    prompt: "白话：{{ translation }}\n哪一句古诗说的是这个意思？"
    choices: "{{ choices }}"
    answer_index: "{{ answer }}"
