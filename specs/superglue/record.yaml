# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-record
description: Which entity of a news story fills a gap
extends: _base.yaml
scenarios:
  record:
    extends: _superglue
    source_status: real
    source: {config: record}
    shots: {source: {config: record}}
    vars:
      names: "{{ entities | unique(case_sensitive=true) }}"
      # The query as a replacement pattern, which puts it around a name.
      around: '{{ query.replace("\\", "\\\\").replace("@placeholder", "\\g<0>") | trim }}'
    prompt: "{{ passage | replace('@highlight\\n', '- ') }}"
    cue: "\n-"
    choices: "{{ names | map('regex_replace', '(?s).+', around) }}"
    answer_index: null
    answer: "{{ answers | select('in', names) | map('regex_replace', '(?s).+', around) }}"
    reference: {options: "{{ names }}"}
    metrics:
      - {name: span_match, as: exact_match, rules: squad}
      - {name: span_f1, as: f1, rules: squad}
aggregates:
  record: {mean: [record.exact_match, record.f1]}
