# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-sogou-log
description: Rank web pages for a search by grading each
extends: _base.yaml
scenarios:
  sogou_log:
    extends: _cuge
    source_status: unconfirmed
    source: {file: ./cuge/sogou_log.jsonl}
    group: "search {{ query }}"
    prompt: "搜索：{{ query }}\n网页：{{ title }}\n网页与搜索有多相关？请从0（无关）到4（完全相关）打分。"
    choices: [0, 1, 2, 3, 4]
    answer_index: "{{ relevance }}"
    metrics: [{name: graded_ndcg, as: ndcg, k: 10}]
    ignore: [lopsided-answers]
