# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-xnli
description: Does a claim follow from a text, in 15 languages
license: CC BY-NC 4.0
extends: _base.yaml
scenarios:
  xnli:
    extends: _choice
    source_status: real
    matrix: {lang: [ar, bg, de, el, en, es, fr, hi, ru, sw, th, tr, ur, vi, zh]}
    source: {hub: facebook/xnli, config: "{{ lang }}", split: test}
    shots: {source: {hub: facebook/xnli, config: en, split: train}}
    group: "{{ premise }}"
    prompt: "Text: {{ premise }}\nClaim: {{ hypothesis }}\nDoes the claim follow from the text: yes, maybe or no?"
    choices: [yes, maybe, no]
aggregates:
  xnli: {mean: [xnli.accuracy]}
