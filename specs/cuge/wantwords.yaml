# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-wantwords
description: The word that a definition describes
extends: _base.yaml
scenarios:
  wantwords:
    extends: _line
    source_status: unconfirmed
    source: {file: ./cuge/wantwords.jsonl}
    prompt: "释义：{{ definition }}\n这说的是哪个词？只写出这个词。"
    answer: "{{ word }}"
    generate: {max_tokens: 64}
    metrics: [{name: exact_match, normalize: words}]
