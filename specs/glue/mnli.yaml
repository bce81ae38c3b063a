# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-mnli
description: Does a claim follow from a text, in the training genres and in others
extends: _base.yaml
scenarios:
  mnli:
    extends: _glue
    source_status: real
    matrix: {genres: [matched, mismatched]}
    source: {config: mnli, split: "validation_{{ genres }}"}
    shots: {source: {config: mnli}}
    prompt: "Text: {{ premise }}\nClaim: {{ hypothesis }}\nDoes the claim follow from the text: yes, maybe or no?"
    choices: [yes, maybe, no]
aggregates:
  mnli: {mean: [mnli.accuracy]}
