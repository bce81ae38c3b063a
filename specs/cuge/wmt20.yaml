# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-wmt20
description: Translate news from English into Chinese
extends: _base.yaml
scenarios:
  wmt20:
    extends: _line
    source_status: unconfirmed
    source: {file: ./cuge/wmt20.jsonl}
    instruction: "请把英文译成中文。\n\n"
    prompt: "英文：{{ en }}"
    cue: "\n中文："
    answer: "{{ zh }}"
    generate: {max_tokens: 1024}
    metrics: [{name: bleu, tokens: zh}, chrf]
