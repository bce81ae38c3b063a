# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-csl
description: Are all keywords an abstract's own
extends: _base.yaml
scenarios:
  csl:
    extends: _labelled
    source_status: layout
    source: {config: csl}
    shots: {source: {config: csl}}
    prompt: "摘要：{{ abst }}\n关键词：{{ keyword | join('、') }}\n这些都是这篇论文本来的关键词吗？请答是或否。"
    choices: [否, 是]
