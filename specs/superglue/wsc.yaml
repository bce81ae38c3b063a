# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-wsc
description: Does a pronoun stand for a given noun
extends: _base.yaml
scenarios:
  wsc:
    extends: _superglue
    source_status: real
    source: {config: wsc.fixed}
    shots: {source: {config: wsc.fixed}}
    vars: {words: "{{ text.split(' ') }}"}
    prompt: |-
      {{ (words[:span2_index] + ['*' ~ words[span2_index] ~ '*'] + words[span2_index + 1:]) | join(' ') }}
      Does the starred "{{ span2_text }}" stand for "{{ span1_text }}", yes or no?
    ignore: [lopsided-answers]
