# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-rte
description: Does a claim follow from a text
extends: _base.yaml
scenarios:
  rte:
    extends: _glue
    source_status: real
    source: {config: rte}
    shots: {source: {config: rte}}
    prompt: "Text: {{ sentence1 }}\nClaim: {{ sentence2 }}\nDoes the claim follow from the text, yes or no?"
    choices: [yes, no]
