# yaml-language-server: $schema=../../docs/spec.schema.json
name: ruler
description: All 13 tasks of RULER, 8K to 128K (Hsieh et al. 2024)
license: generated; a public-domain novel; SQuAD and HotpotQA are CC BY-SA 4.0
extends: _needles.yaml
scenarios:
  single_1:
    extends: _needles
    vars:
      haystack: &noise "{{ ['The tide comes in. The tide goes out. The gulls circle. The day goes on.'] * 65536 }}"
  single_2: {extends: _in_book}
  single_3:
    extends: _in_book
    source: {options: {value: uuid}}
    vars: {noun: code}
  multikey_1:
    extends: _in_book
    source: {options: {keys: 4}}
  multikey_2: {extends: _multikey_2}
  multikey_3: {extends: _multikey_3}
  multivalue: {extends: _multivalue}
  multiquery:
    extends: multikey_1
    vars: {asked: "{{ keys }}"}

  variable_tracking:
    extends: _long
    source: {generator: variable_chain, count: 100}
    vars: {haystack: *noise}
    shots: {count: 1, source: {generator: variable_chain, count: 2}, answer: "{{ names | join(' ') }}"}
    prompt: |-
      Follow the assignments that are hidden in this text.

      {% for piece in haystack -%}
      {% if piece is string %}{{ piece }}{% else %}Let {{ piece.name }} = {{ piece.source }}.{% endif %}
      {% endfor %}
      Which variables end up with the value {{ value }}?
    cue: "\nThe {{ names | length }} variables with the value {{ value }} are:"
    answer: "{{ names }}"
    length: {fill: haystack, keep: "{{ assignments }}"}
    generate: {max_tokens: 30}
    metrics: [recall]

  common_words:
    extends: _long
    source: {generator: distinct_words, count: 100, options: {words: "{{ length // 8 + 50 }}"}}
    id: "{{ words[:3] | join('-') }}"
    vars:
      common: "{{ words[:10] }}"
      rare: "{{ words[10:] }}"
      repeats: "{{ 30 if words | length > 40 else 10 }}"  # fewer in the short list of the shot
    shots:
      count: 1
      source: {generator: distinct_words, count: 2, options: {words: 40}}
      answer: "{{ common | join(', ') }}"
    prompt: |-
      Some words of this numbered list occur much more often than the others.

      {% for word in (common * repeats + rare * 3) | shuffle('list') %}{{ loop.index }}. {{ word }} {% endfor %}

      Which 10 words occur most often?
    cue: "\nThe 10 most frequent words are:"
    answer: "{{ common }}"
    length: {fill: rare}
    generate: {max_tokens: 120}
    metrics: [recall]

  frequent_words:
    extends: _long
    source: {generator: zipf_words, count: 100, options: {words: "{{ length * 2 // 3 }}"}}
    id: "{{ commonest | join('-') }}"
    prompt: |-
      Count how often each made-up word occurs in this text. The dots are not words.

      {{ words | join(' ') }}

      Which three words occur most often? Do not explain.
    cue: "\nThe three most frequent words are:"
    answer: "{{ commonest }}"
    length: {fill: words}
    generate: {max_tokens: 50}
    metrics: [recall]

  _qa:
    extends: _real
    id: "{{ id }}"
    instruction: "Answer the question from the documents below. Give the answer alone.\n\n"
    prompt: |-
      {% for document in documents %}Document {{ loop.index }}:
      {{ document }}

      {% endfor %}Give the answer alone. Question: {{ question }}
    cue: "\nAnswer:"
    length: {fill: documents, distractors: {pick: per_item}}
    generate: {max_tokens: 32}
    metrics: [{name: substring_match, normalize: words}]
  qa_1:
    extends: _qa
    source_status: real
    source: &squad {hub: rajpurkar/squad, split: validation}
    answer: "{{ answers.text | unique }}"
    length:
      keep: "{{ context }}"
      distractors: {source: *squad, piece: "{{ context }}"}
  qa_2:
    extends: _qa
    source: &hotpotqa {hub: hotpotqa/hotpot_qa, config: distractor, split: validation}
    answer: "{{ answer }}"
    length:
      keep: "{{ context.sentences | map('join') }}"
      distractors: {source: *hotpotqa, piece: "{{ context.sentences | map('join') }}"}

aggregates:
  ruler: {by: length, mean: ["*.recall", "qa_*.substring_match"]}
