# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-qnli
description: Does a sentence answer a question
extends: _base.yaml
scenarios:
  qnli:
    extends: _glue
    source_status: real
    source: {config: qnli}
    shots: {source: {config: qnli}}
    prompt: "Question: {{ question }}\nSentence: {{ sentence }}\nDoes the sentence hold the answer, yes or no?"
    choices: [yes, no]
