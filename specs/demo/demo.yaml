# yaml-language-server: $schema=../../docs/spec.schema.json
name: demo
description: Three small tasks that need no download but the model
license: written for benchlock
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

aggregates:
  overall: {mean: [capitals.accuracy, proverbs.accuracy, sums.number_match]}
