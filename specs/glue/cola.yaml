# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-cola
description: Is a sentence grammatical
extends: _base.yaml
scenarios:
  cola:
    extends: _glue
    source_status: real
    source: {config: cola}
    shots: {source: {config: cola}}
    prompt: "Sentence: {{ sentence }}\nIs this acceptable English, yes or no?"
    choices: [no, yes]
    metrics: [matthews, accuracy]
    ignore: [lopsided-answers]
