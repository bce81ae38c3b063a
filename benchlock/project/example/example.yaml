# yaml-language-server: $schema=../spec.schema.json
name: example
description: The plural of an English noun
scenarios:
  plurals:
    source: {file: ../data/example.csv}
    id: "{{ singular }}"
    where: "{{ split == 'test' }}"
    instruction: "Give the plural of each noun.\n\n"
    shots: {count: 3, pick: first, where: "{{ split == 'shots' }}"}
    prompt: "Singular: {{ singular }}\nPlural:"
    answer: "{{ plural }}"
    generate: {max_tokens: 8, stop: ["\n"]}
    metrics: [exact_match]
