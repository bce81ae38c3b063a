# yaml-language-server: $schema=../../docs/spec.schema.json
license: that of each source corpus; OCNLI is non-commercial
scenarios:
  # The test labels are hidden. `--set shots.count=N` draws examples from the training set.
  _clue:
    source: {hub: clue/clue, split: validation}
    shots: {count: 0, source: {hub: clue/clue, split: train}}
    cue: "\n答案："
    answer_separator: ""
    metrics: [accuracy]

  _labelled:
    extends: _clue
    answer_index: "{{ label }}"

  _inference:
    extends: _labelled
    prompt: "前提：{{ sentence1 }}\n说法：{{ sentence2 }}\n根据前提，这个说法是正确、错误还是未知？"
    choices: [未知, 正确, 错误]  # not MNLI's order

  _span:
    extends: _clue
    instruction: "请从文章中摘出最短的一段话来回答问题。\n\n"
    prompt: "文章：{{ context }}\n问题：{{ question }}"
    answer: "{{ answers.text }}"
    generate: {max_tokens: 128, stop: ["\n"]}
    metrics:
      - {name: span_match, as: exact_match, rules: cmrc}
      - {name: span_f1, as: f1, rules: cmrc}
    ignore: [gold-in-prompt]
