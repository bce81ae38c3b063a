# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-clozet
description: Which sentence is missing from a story
extends: _base.yaml
scenarios:
  clozet:
    extends: _choice
    source_status: unconfirmed
    source: {file: ./cuge/clozet.jsonl}
    prompt: "{{ story | replace('<mask>', '____') }}\n横线处缺的是哪一句？"
    choices: ["{{ plot0 }}", "{{ plot1 }}"]
    answer_index: "{{ label }}"
