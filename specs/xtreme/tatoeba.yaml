# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-tatoeba
description: A variant of sentence retrieval - pick a translation among ten, in 36 languages
license: CC BY 2.0 FR
extends: _base.yaml
scenarios:
  tatoeba:
    extends: _retrieval
    source_status: real
    matrix:
      lang: [
        af, ar, bg, bn, de, el, es, et, eu, fa, fi, fr, he, hi, hu, id, it, ja, jv, ka, kk, ko, ml, mr, nl, pt, ru, sw,
        ta, te, th, tl, tr, ur, vi, zh
      ]
    source: &pairs
      hub: google/xtreme
      split: validation
      config: >-
        tatoeba.{{ dict(af='afr', ar='ara', bg='bul', bn='ben', de='deu', el='ell', es='spa', et='est', eu='eus',
        fa='pes', fi='fin', fr='fra', he='heb', hi='hin', hu='hun', id='ind', it='ita', ja='jpn', jv='jav', ka='kat',
        kk='kaz', ko='kor', ml='mal', mr='mar', nl='nld', pt='por', ru='rus', sw='swh', ta='tam', te='tel', th='tha',
        tl='tgl', tr='tur', ur='urd', vi='vie', zh='cmn')[lang] }}
    length: {keep: "{{ [target_sentence | trim] }}", distractors: {source: *pairs}}
    prompt: |-
      Sentence: {{ source_sentence | trim }}
      Which of these is its English translation?{% for each in candidates | shuffle('order') %}
      {{ letters[loop.index0] }}. {{ each }}{% endfor %}
    choices: "{{ letters[:candidates | length] | list }}"
    answer_index: "{{ (candidates | shuffle('order')).index(target_sentence | trim) }}"
    metrics: [accuracy]
aggregates:
  tatoeba: {mean: [tatoeba.accuracy]}
