# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-boolq
description: Yes-or-no questions on a passage
extends: _base.yaml
scenarios:
  boolq:
    extends: _superglue
    source_status: real
    source: {config: boolq}
    shots: {source: {config: boolq}}
    prompt: "{{ passage }}\n\nGoing by the passage, {{ question }}? Say yes or no."
    ignore: [lopsided-answers]
