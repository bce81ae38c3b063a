# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-tnews
description: The section of a headline, of 15
extends: _base.yaml
scenarios:
  tnews:
    extends: _labelled
    source_status: layout
    source: {config: tnews}
    shots: {source: {config: tnews}}
    vars: {sections: [故事, 文化, 娱乐, 体育, 财经, 房产, 汽车, 教育, 科技, 军事, 旅游, 国际, 股票, 农业, 电竞]}
    instruction: "请为新闻标题选一个栏目：{{ sections | join('、') }}。\n\n"
    prompt: "标题：{{ sentence }}"
    cue: "\n栏目："
    choices: "{{ sections }}"
    ignore: [lopsided-answers]
