# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-bucc
description: A variant of bitext mining - find a translation among ten, or say that it is absent, in 4 languages
license: that of the BUCC 2018 shared task; research use
extends: _base.yaml
scenarios:
  bucc:
    extends: _retrieval
    source_status: layout
    matrix: {lang: [de, fr, ru, zh]}
    source: &pairs {hub: google/xtreme, config: "bucc18.{{ lang }}", split: test}
    vars:
      target: "{{ target_sentence | trim }}"
      candidates: "{{ [[target], []] | pick('is present') }}"
    length: {distractors: {source: *pairs, where: "{{ piece != item.target }}"}}
    prompt: "Sentence: {{ source_sentence | trim }}\nWhich of these, if any, is its English translation?"
    choices: "{{ candidates | shuffle('order') + ['None of these.'] }}"
    answer: "{{ target if target in candidates else 'None of these.' }}"
    metrics: [{name: set_f1, as: f1, nothing: None of these.}]
    ignore: [lopsided-answers]
aggregates:
  bucc: {mean: [bucc.f1]}
