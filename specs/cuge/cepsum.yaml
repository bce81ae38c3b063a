# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-cepsum
description: Summarise a product's description
extends: _base.yaml
scenarios:
  cepsum:
    extends: _summary
    source_status: unconfirmed
    source: {file: ./cuge/cepsum.jsonl}
    instruction: "请根据商品介绍写一段简短的摘要。\n\n"
    prompt: "介绍：{{ text }}"
    answer: "{{ summary }}"
    overflow: {cut: text}
