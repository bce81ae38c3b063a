# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-ocnli
description: Does a claim follow from a text, in original Chinese
license: CC BY-NC 2.0
extends: _base.yaml
scenarios:
  ocnli:
    extends: _inference
    source_status: real
    source: {config: ocnli}
    shots: {source: {config: ocnli}}
