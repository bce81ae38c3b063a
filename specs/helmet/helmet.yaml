# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet
description: All seven categories of HELMET, 8K to 128K (Yen et al. 2025)
license: that of each category; MS MARCO and Multi-LexSum are non-commercial
extends: [recall.yaml, rag.yaml, rerank.yaml, cite.yaml, longqa.yaml, summ.yaml, icl.yaml]
aggregates:
  overall: {by: length, mean: [recall, rag, rerank, cite, longqa, summ, icl]}
