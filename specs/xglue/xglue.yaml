# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue
description: Eleven tasks of understanding and generation in 19 languages (Liang et al. 2020)
license: non-commercial research; accept the terms at microsoft.github.io/XGLUE
# The archive's XNLI, PAWS-X and MLQA are XTREME's.
extends: [
  ner.yaml, pos.yaml, nc.yaml, ../xtreme/mlqa.yaml, ../xtreme/xnli.yaml, ../xtreme/pawsx.yaml, qadsm.yaml, wpr.yaml,
  qam.yaml, qg.yaml, ntg.yaml
]
scenarios:
  pawsx: {matrix: {lang: [de, en, es, fr]}}
aggregates:
  mlqa: {mean: [mlqa.f1]}
  mlqa_unicode: null
  understanding: {mean: [ner, pos, nc, mlqa, xnli, pawsx, qadsm, wpr, qam]}
  generation: {mean: [{of: qg, high: 100}, {of: ntg, high: 100}]}
  overall: {mean: [ner, pos, nc, mlqa, xnli, pawsx, qadsm, wpr, qam, {of: qg, high: 100}, {of: ntg, high: 100}]}
