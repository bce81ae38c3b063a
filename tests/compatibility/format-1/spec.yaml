name: stored
scenarios:
  pick:
    source: {file: rows.jsonl}
    shots: {count: 1}
    prompt: "The {{ thing }} is"
    choices: [blue, green]
    answer: "{{ colour }}"
    metrics: [accuracy, accuracy_norm, perplexity]
  write:
    source: {file: rows.jsonl}
    prompt: "{{ facts | join(' ') }} The {{ thing }} is"
    vars: {facts: [Snow is white., Coal is black.]}
    length: {count: 2, fill: facts, keep: ["The {{ thing }} is {{ colour }}."], depths: [0, 1]}
    answer: "{{ colour }}"
    generate: {max_tokens: 2, stop: "."}
    metrics: [exact_match, token_f1]
aggregates:
  overall: {mean: [pick.accuracy, write.exact_match]}
