# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-pos
description: Parts of speech, in 18 languages
extends: _base.yaml
scenarios:
  pos:
    extends: _tagged_words
    source_status: layout
    matrix: {lang: [ar, bg, de, el, en, es, fr, hi, it, nl, pl, pt, ru, th, tr, ur, vi, zh]}
    source: {member: "xglue_full_dataset/POS/{{ lang }}.test"}
    shots: {source: {member: xglue_full_dataset/POS/en.train}}
    metrics:
      - tag_accuracy  # as XGLUE describes its score
      - {name: entity_f1, as: chunk_precision, measure: precision}  # as its script computes it
aggregates:
  pos: {mean: [pos.tag_accuracy]}
