# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-ner
description: Named entities, in 40 languages
license: Wikipedia text is CC BY-SA
extends: _base.yaml
scenarios:
  ner:
    extends: _tags
    source_status: real
    matrix:
      lang: [
        af, ar, bg, bn, de, el, en, es, et, eu, fa, fi, fr, he, hi, hu, id, it, ja, jv, ka, kk, ko, ml, mr, ms, my, nl,
        pt, ru, sw, ta, te, th, tl, tr, ur, vi, yo, zh
      ]
    source: {hub: google/xtreme, config: "PAN-X.{{ lang }}", split: test}
    shots: {source: {hub: google/xtreme, config: PAN-X.en, split: train}}
    vars:
      names: [O, B-PER, I-PER, B-ORG, I-ORG, B-LOC, I-LOC]
      tags: "{% for tag in ner_tags %}{{ names[tag] }} {% endfor %}"
    instruction: >+
      Tag each numbered token, one a line, as in "1. O". B-PER, B-ORG and B-LOC begin the name of a person, an
      organisation and a place; I-PER, I-ORG and I-LOC continue one; O is for all else.

    metrics: [{name: entity_f1, as: f1}]
aggregates:
  ner: {mean: [ner.f1]}
