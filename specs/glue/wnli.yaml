# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-wnli
description: Does a claim that resolves a pronoun follow from a text
extends: _base.yaml
scenarios:
  wnli:
    extends: _glue
    source_status: real
    source: {config: wnli}
    shots: {source: {config: wnli}}
    prompt: "Text: {{ sentence1 }}\nClaim: {{ sentence2 }}\nDoes the claim follow from the text, yes or no?"
    choices: [no, yes]  # the reverse of RTE's order
