# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-wsc
description: Does a pronoun stand for a given noun
extends: _base.yaml
scenarios:
  wsc:
    extends: _labelled
    source_status: layout
    source: {config: cluewsc2020}
    shots: {source: {config: cluewsc2020}}
    vars: {start: "{{ target.span2_index }}", end: "{{ target.span2_index + target.span2_text | length }}"}
    prompt: |-
      {{ text[:start] }}【{{ text[start:end] }}】{{ text[end:] }}
      方括号里的“{{ target.span2_text }}”指的是“{{ target.span1_text }}”吗？请答是或否。
    choices: [是, 否]  # 0 is true
    ignore: [lopsided-answers]
