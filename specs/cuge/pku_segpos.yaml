# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-pku-segpos
description: Word segmentation of news, with parts of speech
extends: _base.yaml
scenarios:
  pku_segpos:
    extends: _segmentation
    source_status: unconfirmed
    source: {file: ./cuge/pku_segpos.txt}
    instruction: "请把句子切分成词，按北京大学的词类标记写成“词/标记”，如“我/r 读/v 书/n”，不要增删文字。\n\n"
    vars: {sentence: "{{ text.split() | map('regex_replace', '/[^/]+$', '') | join }}"}
    generate: {max_tokens: "{{ 8 * sentence | length + 16 }}"}
    metrics: [{name: segment_f1, as: f1, tagged: true}]
