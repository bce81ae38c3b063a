# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-wic
description: Has a word one sense in two sentences
extends: _base.yaml
scenarios:
  wic:
    extends: _superglue
    source_status: real
    source: {config: wic}
    shots: {source: {config: wic}}
    prompt: |-
      First: {{ sentence1 }}
      Second: {{ sentence2 }}
      Has the word "{{ word }}" one and the same sense in both, yes or no?
