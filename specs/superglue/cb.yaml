# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-cb
description: Is a speaker committed to a claim
extends: _base.yaml
scenarios:
  cb:
    extends: _superglue
    source_status: real
    source: {config: cb}
    shots: {source: {config: cb}}
    prompt: "Text: {{ premise }}\nClaim: {{ hypothesis }}\nDoes the claim follow from the text: yes, maybe or no?"
    choices: [yes, no, maybe]  # not MNLI's order
    metrics: [accuracy, {name: classification_f1, as: f1}]
    ignore: [lopsided-answers]
aggregates:
  cb: {mean: [cb.accuracy, cb.f1]}
