# yaml-language-server: $schema=../../docs/spec.schema.json
name: lambada
description: The last word of a passage, in OpenAI's edition (Paperno et al. 2016)
license: CC BY 4.0, and OpenAI's modified MIT
source_status: real
scenarios:
  lambada:
    source: {hub: EleutherAI/lambada_openai, config: default, split: test}
    vars: {halves: "{{ text.rsplit(' ', 1) }}"}
    prompt: "{{ halves[0] }}"
    continuation: "{{ halves[1] }}"
    chat: {mode: never}
    metrics:
      - accuracy
      - {name: perplexity, per: item}
