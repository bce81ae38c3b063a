# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-finre
description: The relation between two companies in financial news
extends: _base.yaml
scenarios:
  finre:
    extends: _cuge
    source_status: unconfirmed
    source: {file: ./cuge/finre.tsv, columns: [head, tail, relation, sentence], quotes: false}
    join:
      source: {file: ./cuge/finre_relations.txt}
      as: relations
      many: true
    vars:
      names: "{{ relations | map(attribute='text') | map('regex_replace', '\\\\s.*', '') | map('replace', 'unknown', '无') }}"
    instruction: "请选出两家公司之间的关系：{{ names | join('、') }}。\n\n"
    prompt: "句子：{{ sentence }}\n“{{ head }}”对“{{ tail }}”是什么关系？"
    choices: "{{ names }}"
    answer: "{{ relation | replace('unknown', '无') }}"
    metrics: [{name: set_f1, as: f1, nothing: 无}]
    ignore: [lopsided-answers]
