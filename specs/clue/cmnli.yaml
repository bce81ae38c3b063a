# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-cmnli
description: Does a claim follow from a text, in translated MNLI
extends: _base.yaml
scenarios:
  cmnli:
    extends: _inference
    source_status: layout
    source: {config: cmnli}
    shots: {source: {config: cmnli}}
