# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet-cite
description: HELMET's answers with citations - ALCE's ASQA and QAMPARI, 8K to 128K
license: MIT (ALCE); Wikipedia text is CC BY-SA
extends: _base.yaml
entailment: google/t5_xxl_true_nli_mixture
scenarios:
  _cite:
    extends: _from_archive
    shots: {source: {member: null, path: demos}}
    prompt: |-
      {{ request }}

      Question: {{ question }}
      {% for passage in docs %}
      Document [{{ loop.index }}] ({{ passage.title }}): {{ passage.text }}
      {% endfor %}
    cue: "\nAnswer:"
    answer: "{{ answer }}"
    reference: {passages: "{{ docs }}"}
    length: {fill: docs}
    generate: {max_tokens: 300}
    ignore: [gold-loses-marks, gold-too-long]  # the gold answers hold no citations

  asqa:
    extends: _cite
    source: {member: data/alce/asqa_eval_gtr_top2000.json}
    shots:
      source:
        url: https://raw.githubusercontent.com/princeton-nlp/HELMET/4526dfbdc512bd9ff721da336bff4e3e75ecfd27/prompts/asqa_revised.json
        sha256: 99ebb9d7371895dc352a7f9135ef9e84c3757a9d9d4ce2091b4e2b1d7c39299c
    vars:
      request: >-
        Answer the question in a few neutral sentences, from the documents alone. Some of them are irrelevant.
        End every sentence with the numbers of the one to three documents that support it, as in [2] or [1][4],
        and cite no more than it needs.
    reference: {aliases: "{{ qa_pairs | map(attribute='short_answers') }}"}
    metrics:
      - {name: recall, as: correctness, of: aliases, normalize: words, drop_citations: true}
      - citation_recall
      - citation_precision

  qampari:
    extends: _cite
    source: {member: data/alce/qampari_eval_gtr_top2000.json}
    shots:
      source:
        url: https://raw.githubusercontent.com/princeton-nlp/HELMET/4526dfbdc512bd9ff721da336bff4e3e75ecfd27/prompts/qampari_revised.json
        sha256: d73e184ec6d9fd6ba821ea1e537d2dec96be602aa693706862acc1b3d9586104
    vars:
      request: >-
        List the answers to the question, from the documents alone. Some of them are irrelevant. Put commas between
        the answers, and after each the number of one document that supports it, as in [2]. Give at least five
        answers if there are that many.
    reference: {aliases: "{{ answers }}", question: "{{ question }}"}
    metrics:
      - {name: list_recall, as: correctness, of: aliases, enough: 5, drop_citations: true}
      - {name: citation_recall, split: list, question: question}
      - {name: citation_precision, split: list, question: question}

aggregates:
  cite:
    by: length
    mean:
      - asqa.correctness
      - asqa.citation_recall
      - asqa.citation_precision
      - qampari.correctness
      - qampari.citation_recall
      - qampari.citation_precision
