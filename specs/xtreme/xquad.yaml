# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-xquad
description: Questions on a passage, translated into 11 languages
license: CC BY-SA 4.0
extends: _base.yaml
scenarios:
  xquad:
    extends: _span
    source_status: real
    matrix: {lang: [ar, de, el, en, es, hi, ru, th, tr, vi, zh]}
    source: {hub: google/xquad, config: "xquad.{{ lang }}", split: validation}
    id: "{{ id }}"
aggregates:
  xquad: {mean: [xquad.exact_match, xquad.f1]}
  xquad_unicode: {mean: [xquad.unicode_match, xquad.unicode_f1]}
