# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-wpr
description: Rank web pages for a search by grading each, in 7 languages
extends: _base.yaml
scenarios:
  wpr:
    extends: _table
    source_status: layout
    matrix: {lang: [de, en, es, fr, it, pt, zh]}
    source:
      member: "xglue_full_dataset/WPR/xglue.wpr.{{ lang }}.test"
      columns: &columns [query, title, snippet, label]
    shots: {source: {member: xglue_full_dataset/WPR/xglue.wpr.en.train, columns: *columns}}
    group: "search {{ query }}"
    prompt: |-
      Search: {{ query }}
      Page: {{ title }}. {{ snippet }}
      How well does the page serve the search, from 0 (badly) to 4 (perfectly)?
    choices: [0, 1, 2, 3, 4]
    answer_index: "{{ label }}"
    metrics: [{name: graded_ndcg, as: ndcg}]
    ignore: [lopsided-answers]
aggregates:
  wpr: {mean: [wpr.ndcg]}
