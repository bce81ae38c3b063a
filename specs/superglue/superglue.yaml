# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue
description: Eight harder tasks of English understanding, on the validation sets (Wang et al. 2019)
extends: [boolq.yaml, cb.yaml, copa.yaml, multirc.yaml, record.yaml, rte.yaml, wic.yaml, wsc.yaml]
aggregates:
  overall: {mean: [boolq.accuracy, cb, copa.accuracy, multirc, record, rte.accuracy, wic.accuracy, wsc.accuracy]}
