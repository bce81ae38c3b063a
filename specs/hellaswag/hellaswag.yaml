# yaml-language-server: $schema=../../docs/spec.schema.json
name: hellaswag
description: The likeliest ending of an everyday scene, no shots (Zellers et al. 2019)
license: MIT
source_status: real
scenarios:
  hellaswag:
    source: {hub: Rowan/hellaswag, split: validation}
    vars:
      # The wikiHow rows carry tags such as [title] and [step]; published scores leave them out.
      texts: >-
        {{ ([activity_label ~ ': ' ~ ctx_a ~ ' ' ~ ctx_b | capitalize] + endings)
           | map('trim') | map('replace', ' [title]', '. ')
           | map('regex_replace', '\\[.*?\\]', '') | map('replace', '  ', ' ') }}
    prompt: "{{ texts[0] }}"
    choices: "{{ texts[1:] }}"
    answer_index: "{{ label }}"
    metrics: [accuracy, accuracy_norm]
    ignore: [doubled-space]  # a removed tag leaves its space behind, as in the published scores
