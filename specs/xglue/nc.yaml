# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-nc
description: The section of a news article, in 5 languages
extends: _base.yaml
scenarios:
  nc:
    extends: _table
    source_status: layout
    matrix: {lang: [de, en, es, fr, ru]}
    source:
      member: "xglue_full_dataset/NC/xglue.nc.{{ lang }}.test"
      columns: &columns [query, title, body, category]
    shots: {source: {member: xglue_full_dataset/NC/xglue.nc.en.train, columns: *columns}}
    vars:
      sections: [foodanddrink, sports, travel, finance, lifestyle, news, entertainment, health, video, autos]
      names: "{{ sections | map('replace', 'foodanddrink', 'food') }}"
    instruction: "Name each article's section: {{ names | join(', ') }}.\n\n"
    prompt: "Headline: {{ title }}\nArticle: {{ body }}"
    cue: "\nSection:"
    choices: "{{ names }}"
    answer: "{{ category | trim | replace('foodanddrink', 'food') }}"
    overflow: {cut: body}
    ignore: [lopsided-answers]
aggregates:
  nc: {mean: [nc.accuracy]}
