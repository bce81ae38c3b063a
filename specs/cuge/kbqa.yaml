# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-kbqa
description: Questions of fact, asked without the knowledge base
extends: _base.yaml
scenarios:
  kbqa:
    extends: _line
    source_status: unconfirmed
    source: {file: ./cuge/kbqa.jsonl}
    instruction: "下面的问题，只写出答案本身即可。\n\n"
    prompt: "问题：{{ question }}"
    answer: "{{ answer }}"
    generate: {max_tokens: 64}
    metrics: [{name: exact_match, normalize: words}]
