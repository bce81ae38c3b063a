# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-chid
description: Which idiom fills a gap
extends: _base.yaml
scenarios:
  chid:
    extends: _clue
    source_status: layout
    source: {config: chid}
    shots: {source: {config: chid}}
    explode:
      values: "{{ (content | join).split('#idiom')[1:] | map('regex_replace', '(?s)#.*', '') }}"
      as: gap
    vars: {mark: "#idiom{{ gap }}#"}
    group: "{{ candidates | join(' ') }}"  # a row's gaps share them
    prompt: |-
      {% for passage in content if mark in passage -%}
      {{ passage | replace(mark, '____') | regex_replace('#idiom[0-9]+#', '□□□□') }}
      {%- endfor %}
      横线处该填哪个成语？
    adaptation: joint
    choices: "{{ candidates }}"
    answer_index: "{{ answers.candidate_id[gap_index] }}"
