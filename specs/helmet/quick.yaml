# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet-quick
description: HELMET's recall and RAG for daily use - 20 questions a task, at 8K and 32K
license: Wikipedia text is CC BY-SA; the questions keep their own sets' licences
extends: [recall.yaml, rag.yaml]
scenarios:
  _long:
    sample: 20
    length: {tokens: [8k, 32k]}
    ignore: [few-items]

aggregates:
  overall: {by: length, mean: [recall, rag]}
