# yaml-language-server: $schema=../../docs/spec.schema.json
name: winogrande
description: Which of two phrases fills a sentence's gap, no shots (Sakaguchi et al. 2020)
license: CC BY
source_status: layout
scenarios:
  winogrande:
    source: {hub: allenai/winogrande, config: winogrande_xl, split: validation}
    vars: {halves: "{{ sentence.split('_', 1) }}"}
    contexts: ["{{ halves[0] }}{{ option1 }}", "{{ halves[0] }}{{ option2 }}"]
    continuation: "{{ halves[1] | trim }}"
    answer_index: "{{ answer | int - 1 }}"
    chat: {mode: never}
    metrics: [accuracy]
