# yaml-language-server: $schema=../../docs/spec.schema.json
name: piqa
description: Which of two ways reaches a physical goal, no shots (Bisk et al. 2020)
license: AFL-3.0
source_status: real
scenarios:
  piqa:
    source: {hub: baber/piqa, split: validation}
    prompt: "Question: {{ goal }}\nAnswer:"
    choices: ["{{ sol1 }}", "{{ sol2 }}"]
    answer_index: "{{ label }}"
    metrics: [accuracy, accuracy_norm]
    ignore: [doubled-space]  # one solution begins with a space, as published
