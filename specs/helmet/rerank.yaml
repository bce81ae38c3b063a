# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet-rerank
description: HELMET's passage re-ranking on MS MARCO, by NDCG@10, 8K to 128K
license: MS MARCO's terms, for non-commercial research
extends: _base.yaml
scenarios:
  msmarco:
    extends: _from_archive
    source:
      # The smallest file that has passages to spare.
      member: data/msmarco/test_reranking_data_k{{ 130 if length <= 8192 else 285 if length <= 16384 else 600 if length <= 32768 else 1000 }}_dep3.jsonl
    group: "{{ qid }}"
    instruction: |+
      Rank all of the documents by how relevant they are to the query, the most relevant first. Reply with their IDs in the form
      Ranking: ID3 > ID1 > ID2

    shots:
      source: {member: data/msmarco/test_reranking_data_k10_dep3.jsonl}
      balance_by: "{{ qid }}"  # so that the two are different queries
    prompt: |-
      {% for passage in ctxs %}[ID: {{ passage.id }}] {{ passage.text }}

      {% endfor %}Query: {{ query }}
    cue: "\nRanking:"
    answer: "{{ (ctxs | sort(attribute='label', reverse=true))[:10] | map(attribute='id') | join(' > ') }}"
    reference:
      relevance: "{{ dict(zip(ctxs | map(attribute='id'), ctxs | map(attribute='label') | map('int'))) }}"
    length: {fill: ctxs}
    generate: {max_tokens: 200, stop: ["\n"]}
    metrics: [{name: ndcg, k: 10}]

aggregates:
  rerank: {by: length, mean: [msmarco.ndcg]}
