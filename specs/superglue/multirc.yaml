# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-multirc
description: Which of several answers to a question on a passage are right
extends: _base.yaml
scenarios:
  multirc:
    extends: _superglue
    source_status: real
    source: {config: multirc}
    shots: {source: {config: multirc}}
    group: "{{ idx.paragraph }}-{{ idx.question }}"
    prompt: "{{ paragraph }}\n\nQuestion: {{ question }}\nProposed reply: {{ answer }}\nIs that reply right, yes or no?"
    metrics:
      - {name: classification_f1, as: f1, positive: yes}
      - {name: group_match, as: exact_match}
aggregates:
  multirc: {mean: [multirc.f1, multirc.exact_match]}
