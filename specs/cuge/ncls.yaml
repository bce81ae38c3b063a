# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-ncls
description: Summarise English news in Chinese
extends: _base.yaml
scenarios:
  ncls:
    extends: _summary
    source_status: unconfirmed
    source: {file: ./cuge/ncls.jsonl}
    instruction: "请用中文为英文报道写一段摘要。\n\n"
    prompt: "报道：{{ text }}"
    answer: "{{ summary }}"
    generate: {max_tokens: 512}
    overflow: {cut: text}
