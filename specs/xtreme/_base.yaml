# yaml-language-server: $schema=../../docs/spec.schema.json
scenarios:
  # Instructions are in English, and so are the examples that `--set shots.count=N` draws.
  _choice:
    shots: {count: 0}
    cue: "\nAnswer:"
    answer_index: "{{ label }}"
    metrics: [accuracy]

  _span:
    shots: {count: 0, source: {hub: rajpurkar/squad, split: train}}
    instruction: "Answer with the shortest phrase that will do, copied from the passage.\n\n"
    prompt: "Passage: {{ context }}\nQuestion: {{ question }}"
    cue: "\nAnswer:"
    answer: "{{ answers.text }}"
    reference: {lang: "{{ lang }}"}
    generate: {max_tokens: 128, stop: ["\n"]}
    metrics:
      - {name: span_match, as: exact_match, rules: squad}
      - {name: span_f1, as: f1, rules: squad}
      # SQuAD's rules take a Chinese or Thai phrase for one word, and know ASCII punctuation alone.
      - {name: span_match, as: unicode_match, language: lang}
      - {name: span_f1, as: unicode_f1, language: lang}
    ignore: [gold-in-prompt]

  _tags:
    shots: {count: 0}
    prompt: "Tokens:{% for token in tokens %}\n{{ loop.index }}. {{ token }}{% endfor %}"
    cue: "\nTags:"
    answer_separator: "\n"
    answer: "{% for tag in tags.split() %}{{ '\\n' if not loop.first }}{{ loop.index }}. {{ tag }}{% endfor %}"
    generate: {max_tokens: "{{ 12 * tokens | length + 16 }}", stop: ["Tokens:"]}

  _parts_of_speech:
    extends: _tags
    instruction: >+
      Give each numbered token its part of speech, one a line, as in "1. NOUN". The tags are ADJ, ADP, ADV, AUX, CCONJ,
      DET, INTJ, NOUN, NUM, PART, PRON, PROPN, PUNCT, SCONJ, SYM, VERB and X.

  # A stand-in: the real tasks compare sentence embeddings over a whole pool.
  _retrieval:
    length:
      count: [10]
      fill: candidates
      distractors: {piece: "{{ target_sentence | trim }}", pick: per_item}
    cue: "\nAnswer:"
    vars: {letters: ABCDEFGHIJKLMNOPQRSTUVWXY}
