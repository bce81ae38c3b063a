# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-e-reviews
description: Write an advertisement from a product's attributes
extends: _base.yaml
scenarios:
  e_reviews:
    extends: _free_text
    source_status: unconfirmed
    source: {file: ./cuge/e_reviews.jsonl}
    instruction: "请根据商品的属性写一段广告文案。\n\n"
    prompt: "属性：{{ feature | map('join', '：') | join('；') }}"
    cue: "\n文案："
    answer: "{{ desc }}"
    generate: {max_tokens: 512}
