# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-rte
description: Does a claim follow from a text
extends: _base.yaml
scenarios:
  rte:
    extends: _superglue
    source_status: real
    source: {config: rte}
    shots: {source: {config: rte}}
    prompt: "Text: {{ premise }}\nClaim: {{ hypothesis }}\nDoes the claim follow from the text, yes or no?"
    choices: [yes, no]
