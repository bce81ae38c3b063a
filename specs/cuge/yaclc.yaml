# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-yaclc
description: Correct a learner's sentence
extends: _base.yaml
scenarios:
  yaclc:
    extends: _line
    source_status: unconfirmed
    source: {file: ./cuge/yaclc.jsonl}
    instruction: "请用尽量少的改动改正句子里的错误，只写出改好的句子。\n\n"
    prompt: "句子：{{ sentence_text }}"
    answer: "{{ sentence_annos | map(attribute='correction') }}"
    reference: {original: "{{ sentence_text }}"}
    metrics: [{name: edit_f1, as: f1}]
    ignore: [gold-in-prompt]
