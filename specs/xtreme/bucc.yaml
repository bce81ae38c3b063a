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
    prompt: |-
      Sentence: {{ source_sentence | trim }}
      Which of these is its English translation?{% for each in candidates | shuffle('order') %}
      {{ letters[loop.index0] }}. {{ each }}{% endfor %}
      Z. None of them
    choices: "{{ letters[:candidates | length] | list + ['Z'] }}"
    answer: "{{ letters[(candidates | shuffle('order')).index(target)] if target in candidates else 'Z' }}"
    metrics: [{name: set_f1, as: f1, nothing: Z}]
    ignore: [lopsided-answers]
aggregates:
  bucc: {mean: [bucc.f1]}
