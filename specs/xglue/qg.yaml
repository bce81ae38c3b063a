# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-qg
description: Write the question that a passage answers, in 6 languages
extends: _base.yaml
scenarios:
  qg:
    extends: _aligned
    source_status: layout
    matrix: {lang: [de, en, es, fr, it, pt]}
    source: {member: "xglue_full_dataset/QG/xglue.qg.{{ lang }}.src.test"}
    join: {source: {member: "xglue_full_dataset/QG/xglue.qg.{{ lang }}.tgt.test"}}
    shots:
      source: {member: xglue_full_dataset/QG/xglue.qg.en.src.train}
      join: {source: {member: xglue_full_dataset/QG/xglue.qg.en.tgt.train}}
    instruction: "Write the search question that the passage answers, on one line and in the passage's language.\n\n"
    prompt: "Passage: {{ text }}"
    cue: "\nQuestion:"
aggregates:
  qg: {mean: [qg.bleu]}
