# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-c3
description: Exam questions on a dialogue or a passage
extends: _base.yaml
scenarios:
  c3:
    extends: _clue
    source_status: layout
    source: {config: c3}
    shots: {source: {config: c3}}
    prompt: "{{ context | join('\\n') }}\n问题：{{ question }}"
    adaptation: joint
    choices: "{{ choice }}"
    answer: "{{ answer }}"
