# yaml-language-server: $schema=../../docs/spec.schema.json
name: demo
description: Four small tasks that need no download but the model
license: written for benchlock
source_status: real
scenarios:
  capitals:
    source: {file: capitals.csv}
    id: "{{ country | lower | replace(' ', '-') }}"
    instruction: "Name each country's capital.\n\n"
    shots: {count: 3}
    prompt: "Country: {{ country }}\nCapital:"
    choices: "{{ ([capital] + other_cities.split('|')) | shuffle('cities') }}"
    answer: "{{ capital }}"
    metrics: [accuracy, accuracy_norm]
    ignore: [shot-overlap]

  proverbs:
    source: {file: proverbs.txt}
    vars: {words: "{{ text.rsplit(' ', 1) }}"}
    prompt: "As the saying goes, {{ words[0] }}"
    continuation: "{{ words[1] }}"
    chat: {mode: never}
    metrics: [accuracy, perplexity]
    ignore: [few-items]

  sums:
    matrix: {largest: [9, 99]}
    source:
      generator: integers
      count: 30
      options: {a: [1, "{{ largest }}"], b: [1, "{{ largest }}"]}
    shots: {count: 4}
    prompt: {file: sum.jinja}
    answer: "{{ a + b }}"
    generate: {max_tokens: 16, stop: ["\n"]}
    metrics: [number_match]
    ignore: [shot-overlap, duplicate-item]  # there are only so many small sums

  recall:
    source: {generator: needles, count: 4}
    vars: {asked: "{{ needles[0] }}"}
    prompt: |-
      {% for entry in entries %}The number of the {{ entry.key }} is {{ entry.value }}.
      {% endfor %}
      What is the number of the {{ asked.key }}?
    cue: "\nThe number of the {{ asked.key }} is"
    answer: "{{ asked.value }}"
    length:
      tokens: [256, 512]
      tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
      fill: entries
      keep: "{{ asked }}"
      depths: [0, 0.5, 1]
      distractors:
        source: {generator: needles, count: 100}
        piece: "{{ needles }}"
        where: "{{ piece.key != item.asked.key }}"
    generate: {max_tokens: 10, stop: ["\n"]}
    metrics: [substring_match]
    ignore: [few-items]

aggregates:
  overall: {mean: [capitals.accuracy, proverbs.accuracy, sums.number_match]}
