# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-ntg
description: Write a news article's headline, in 5 languages
extends: _base.yaml
scenarios:
  ntg:
    extends: _aligned
    source_status: layout
    matrix: {lang: [de, en, es, fr, ru]}
    source: {member: "xglue_full_dataset/NTG/xglue.ntg.{{ lang }}.src.test"}
    join: {source: {member: "xglue_full_dataset/NTG/xglue.ntg.{{ lang }}.tgt.test"}}
    shots:
      source: {member: xglue_full_dataset/NTG/xglue.ntg.en.src.train}
      join: {source: {member: xglue_full_dataset/NTG/xglue.ntg.en.tgt.train}}
    instruction: "Write the article's headline, on one line and in the article's language.\n\n"
    prompt: "Article: {{ text }}"
    cue: "\nHeadline:"
aggregates:
  ntg: {mean: [ntg.bleu]}
