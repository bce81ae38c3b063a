# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-qqp
description: Are two questions duplicates
extends: _base.yaml
scenarios:
  qqp:
    extends: _glue
    source_status: layout
    source: {config: qqp}
    shots: {source: {config: qqp}}
    prompt: "First: {{ question1 }}\nSecond: {{ question2 }}\nWould one reply settle both questions, yes or no?"
    choices: [no, yes]
    metrics: [accuracy, {name: classification_f1, as: f1, positive: yes}]
    ignore: [lopsided-answers]
aggregates:
  qqp: {mean: [qqp.accuracy, qqp.f1]}
