# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-mrpc
description: Are two news sentences paraphrases
extends: _base.yaml
scenarios:
  mrpc:
    extends: _glue
    source_status: layout
    source: {config: mrpc}
    shots: {source: {config: mrpc}}
    prompt: "First: {{ sentence1 }}\nSecond: {{ sentence2 }}\nDo the two report the same thing, yes or no?"
    choices: [no, yes]
    metrics: [accuracy, {name: classification_f1, as: f1, positive: yes}]
    ignore: [lopsided-answers]
aggregates:
  mrpc: {mean: [mrpc.accuracy, mrpc.f1]}
