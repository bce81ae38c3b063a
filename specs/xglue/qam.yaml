# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-qam
description: Does a passage answer a question, in 3 languages
extends: _base.yaml
scenarios:
  qam:
    extends: _table
    source_status: layout
    matrix: {lang: [de, en, fr]}
    source:
      member: "xglue_full_dataset/QAM/xglue.qam.{{ lang }}.test"
      columns: &columns [question, passage, label]
    shots: {source: {member: xglue_full_dataset/QAM/xglue.qam.en.train, columns: *columns}}
    prompt: "Question: {{ question }}\nPassage: {{ passage }}\nDoes the passage answer the question, yes or no?"
    choices: [no, yes]
    answer_index: "{{ label }}"
aggregates:
  qam: {mean: [qam.accuracy]}
