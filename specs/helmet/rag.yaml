# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet-rag
description: HELMET's retrieval-augmented QA - NQ, TriviaQA, HotpotQA and PopQA, 8K to 128K
license: Wikipedia text is CC BY-SA; the questions keep their own sets' licences
extends: _base.yaml
scenarios:
  # Each length reads the smallest file that has passages to spare.
  _rag:
    extends: _from_archive
    group: "{{ question }}"
    vars: {passages: "{{ ctxs }}"}
    instruction: "Answer the question briefly from the documents. Reply in the form\nAnswer: [answer]\n\n"
    shots:
      prompt: |-
        {% for passage in ctxs %}Document ({{ passage.title }}): {{ passage.text }}

        {% endfor %}Question: {{ question }}
      where: "{{ true }}"  # with the gold at any depth
    prompt: |-
      {% for passage in passages %}Document ({{ passage.title }}): {{ passage.text }}

      {% endfor %}Question: {{ question }}
    cue: "\nAnswer:"
    answer: "{{ answers }}"
    length: {fill: passages}
    generate: {max_tokens: 20, stop: ["\n"]}
    metrics: [{name: substring_match, normalize: words}]

  # The files hold a question once for each depth. One of those rows is enough: that with the gold first.
  _one_gold:
    extends: _rag
    where: >-
      {{ ctxs[0].has_answer | default(false)
      or ctxs[0].text in positive_ctxs | default([]) | map(attribute='text') }}
    length:
      keep: "{{ ctxs[:1] }}"
      depths: [0, 0.2, 0.4, 0.6, 0.8, 1]

  nq:
    extends: _one_gold
    source_status: real
    source:
      member: data/kilt/nq-dev-multikilt_1000_k{{ 105 if length <= 8192 else 220 if length <= 16384 else 440 if length <= 32768 else 1000 }}_dep6.jsonl
    shots: {source: {member: data/kilt/nq-train-multikilt_1000_k3_dep6.jsonl}}
  triviaqa:
    extends: _one_gold
    source:
      member: data/kilt/triviaqa-dev-multikilt_1000_k{{ 105 if length <= 8192 else 220 if length <= 16384 else 440 if length <= 32768 else 1000 }}_dep6.jsonl
    shots: {source: {member: data/kilt/triviaqa-train-multikilt_1000_k3_dep6.jsonl}}
  popqa:
    extends: _one_gold
    source:
      member: data/kilt/popqa_test_1000_k{{ 105 if length <= 8192 else 220 if length <= 16384 else 440 if length <= 32768 else 1000 }}_dep6.jsonl
    where: >-
      {{ s_pop < 1000 and (ctxs[0].has_answer | default(false)
      or ctxs[0].text in positive_ctxs | default([]) | map(attribute='text')) }}
    shots: {source: {member: data/kilt/popqa_test_1000_k3_dep6.jsonl}, where: "{{ s_pop < 1000 }}"}
  # Three rows for each question, with its two gold passages at drawn depths.
  hotpotqa:
    extends: _rag
    source:
      member: data/kilt/hotpotqa-dev-multikilt_1000_k{{ 105 if length <= 8192 else 220 if length <= 16384 else 440 if length <= 32768 else 1000 }}_dep3.jsonl
    vars:
      gold: "{{ (positive_ctxs | default([]) or ctxs | selectattr('has_answer')) | map(attribute='text') }}"
    shots: {source: {member: data/kilt/hotpotqa-train-multikilt_1000_k3_dep3.jsonl}}
    length: {keep: "{{ ctxs | selectattr('text', 'in', gold) }}"}

aggregates:
  rag:
    by: length
    mean: [nq.substring_match, triviaqa.substring_match, hotpotqa.substring_match, popqa.substring_match]
