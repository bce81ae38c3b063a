# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-cmeee
description: Medical entities of nine types
extends: _base.yaml
scenarios:
  cmeee:
    extends: _cuge
    source_status: unconfirmed
    source: {file: ./cuge/cmeee.json}
    vars:
      kinds: {dis: 疾病, sym: 临床表现, dru: 药物, equ: 医疗设备, pro: 医疗程序, bod: 身体, ite: 检验项目, mic: 微生物, dep: 科室}
    instruction: "请列出句中的医学实体，每行一个，写成“类型：实体”；没有就写“无”。类型有{{ kinds.values() | join('、') }}。\n\n"
    prompt: "句子：{{ text }}"
    answer: >-
      {% for each in entities %}{{ '\n' if not loop.first }}{{ kinds[each.type] }}：{{ each.entity }}{% else %}无{% endfor %}
    generate: {max_tokens: 512, stop: ["句子："]}
    metrics: [{name: set_f1, as: f1, nothing: 无}]
    ignore: [gold-in-prompt]
