# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-retrieval
description: HELM's two passage-ranking scenarios, one yes-or-no question a passage
license: MS MARCO is for non-commercial research
extends: _base.yaml
scenarios:
  _ranking:
    extends: _few_shot
    source_status: layout
    group: "{{ query }}"
    vars: {gold: "{{ 'Yes' if grade >= least else 'No' }}"}
    shots: {count: 4, balance_by: "{{ gold }}"}
    prompt: "{{ passage }}\nSearch: {{ query }}\nIs that search answered above?"
    choices: ["Yes", "No"]
    answer: "{{ gold }}"
    reference: {grade: "{{ grade }}"}
    overflow: {cut: passage}
    ignore: [idle-perturbation, dropped-shots, lopsided-answers]

  msmarco_regular:
    extends: _ranking
    source: {hub: microsoft/ms_marco, config: v2.1, split: validation}
    explode: {field: passages.passage_text, as: passage}
    where: "{{ 1 in passages.is_selected }}"
    id: "{{ query_id }}-{{ passage_index }}"
    vars: {grade: "{{ passages.is_selected[passage_index] }}", least: 1}
    metrics: [{name: row_reciprocal_rank, k: 10}, {name: row_ndcg, k: 10}]

  msmarco_trec:
    extends: _ranking
    source:
      url: https://msmarco.z22.web.core.windows.net/msmarcoranking/msmarco-passagetest2019-top1000.tsv.gz
      columns: [qid, pid, query, passage]
      quotes: false
    join:
      source:
        url: https://trec.nist.gov/data/deep/2019qrels-pass.txt
        format: csv
        delimiter: " "
        columns: [qid, round, pid, grade]
      on: pid
      as: judged
      many: true
      missing: skip
    where: "{{ qid in judged | map(attribute='qid') }}"
    id: "{{ qid }}-{{ pid }}"
    vars: {grade: "{{ (judged | selectattr('qid', 'eq', qid))[0].grade | int }}", least: 2}
    metrics: [{name: row_ndcg, k: 10, relevance: grade}, {name: row_reciprocal_rank, k: 10}]
