# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-c3
description: Exam questions on a dialogue or a passage
extends: _base.yaml
scenarios:
  c3:
    extends: _choice
    source_status: unconfirmed
    source: {file: ./cuge/c3.json}  # each entry is [lines, questions, id]
    explode: {values: "{{ value[1] }}", as: asked}
    group: "{{ value[2] }}"
    prompt: "{{ value[0] | join('\\n') }}\n问题：{{ asked.question }}"
    choices: "{{ asked.choice }}"
    answer: "{{ asked.answer }}"
