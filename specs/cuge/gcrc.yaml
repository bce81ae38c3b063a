# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-gcrc
description: Reading questions from the college entrance exam
extends: _base.yaml
scenarios:
  gcrc:
    extends: _choice
    source_status: unconfirmed
    source: {file: ./cuge/gcrc.json, path: data}
    prompt: "{{ passage }}\n问题：{{ question }}"
    choices: "{{ options }}"
    answer_index: "{{ {'A': 0, 'B': 1, 'C': 2, 'D': 3}[answer] }}"
