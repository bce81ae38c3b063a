# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-lcsts
description: Summarise a microblog post
extends: _base.yaml
scenarios:
  lcsts:
    extends: _summary
    source_status: unconfirmed
    source: {file: ./cuge/lcsts.jsonl}
    instruction: "请用一句话概括短文。\n\n"
    prompt: "短文：{{ text }}"
    answer: "{{ summary }}"
