# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-pos
description: Parts of speech, in 33 languages
license: that of each Universal Dependencies treebank; some are non-commercial
extends: _base.yaml
scenarios:
  pos:
    extends: _parts_of_speech
    source_status: real
    matrix:
      lang: [
        af, ar, bg, de, el, en, es, et, eu, fa, fi, fr, he, hi, hu, id, it, ja, kk, ko, mr, nl, pt, ru, ta, te, th, tl,
        tr, ur, vi, yo, zh
      ]
    source:
      hub: google/xtreme
      split: test
      config: >-
        udpos.{{ dict(af='Afrikaans', ar='Arabic', bg='Bulgarian', de='German', el='Greek', en='English',
        es='Spanish', et='Estonian', eu='Basque', fa='Persian', fi='Finnish', fr='French', he='Hebrew', hi='Hindi',
        hu='Hungarian', id='Indonesian', it='Italian', ja='Japanese', kk='Kazakh', ko='Korean', mr='Marathi',
        nl='Dutch', pt='Portuguese', ru='Russian', ta='Tamil', te='Telugu', th='Thai', tl='Tagalog', tr='Turkish',
        ur='Urdu', vi='Vietnamese', yo='Yoruba', zh='Chinese')[lang] }}
    shots: {source: {hub: google/xtreme, config: udpos.English, split: train}}
    vars:
      names: [ADJ, ADP, ADV, AUX, CCONJ, DET, INTJ, NOUN, NUM, PART, PRON, PROPN, PUNCT, SCONJ, SYM, VERB, X]
      tags: "{% for tag in pos_tags %}{{ names[tag] }} {% endfor %}"
    metrics:
      - {name: entity_f1, as: f1}  # XTREME's: it reads a run of one tag as a chunk
      - tag_accuracy
aggregates:
  pos: {mean: [pos.f1]}
