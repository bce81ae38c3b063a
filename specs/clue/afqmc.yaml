# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-afqmc
description: Do two customers' questions mean the same
extends: _base.yaml
scenarios:
  afqmc:
    extends: _labelled
    source_status: layout
    source: {config: afqmc}
    shots: {source: {config: afqmc}}
    prompt: "甲：{{ sentence1 }}\n乙：{{ sentence2 }}\n这两句话的意思是不同还是相同？"
    choices: [不同, 相同]
    ignore: [lopsided-answers]
