# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-qadsm
description: Does an advertisement suit a search, in 3 languages
extends: _base.yaml
scenarios:
  qadsm:
    extends: _table
    source_status: layout
    matrix: {lang: [de, en, fr]}
    source:
      member: "xglue_full_dataset/QADSM/xglue.qadsm.{{ lang }}.test"
      columns: &columns [query, title, description, label]
    shots: {source: {member: xglue_full_dataset/QADSM/xglue.qadsm.en.train, columns: *columns}}
    prompt: |-
      Search: {{ query }}
      Advertisement: {{ title }}. {{ description }}
      Does the advertisement suit the search, yes or no?
    choices: [no, yes]
    answer: "{{ {'Bad': 'no', 'Good': 'yes'}[label | trim] }}"
aggregates:
  qadsm: {mean: [qadsm.accuracy]}
