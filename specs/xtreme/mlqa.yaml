# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-mlqa
description: Questions on a passage, in 7 languages
license: CC BY-SA 3.0
extends: _base.yaml
scenarios:
  mlqa:
    extends: _span
    source_status: layout
    matrix: {lang: [ar, de, en, es, hi, vi, zh]}
    source: {hub: google/xtreme, config: "MLQA.{{ lang }}.{{ lang }}", split: test}
    group: "{{ id }}"  # its translations are one draw
    metrics:
      - {name: span_match, as: exact_match, rules: mlqa, language: lang}
      - {name: span_f1, as: f1, rules: mlqa, language: lang}
      - {name: span_match, as: unicode_match, language: lang}
      - {name: span_f1, as: unicode_f1, language: lang}
aggregates:
  mlqa: {mean: [mlqa.exact_match, mlqa.f1]}
  mlqa_unicode: {mean: [mlqa.unicode_match, mlqa.unicode_f1]}
