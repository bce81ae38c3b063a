# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-pawsx
description: Are two sentences with the same words paraphrases, in 7 languages
license: free to use, with credit to Google
extends: _base.yaml
scenarios:
  pawsx:
    extends: _choice
    source_status: layout
    matrix: {lang: [de, en, es, fr, ja, ko, zh]}
    source: {hub: google-research-datasets/paws-x, config: "{{ lang }}", split: test}
    shots: {source: {hub: google-research-datasets/paws-x, config: en, split: train}}
    group: "pair {{ id }}"  # its translations are one draw
    prompt: "First: {{ sentence1 }}\nSecond: {{ sentence2 }}\nDo the two say the same thing, yes or no?"
    choices: [no, yes]
aggregates:
  pawsx: {mean: [pawsx.accuracy]}
