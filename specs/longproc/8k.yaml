# yaml-language-server: $schema=../../docs/spec.schema.json
name: longproc-8k
description: LongProc's tasks whose answers have up to 8K tokens
source_status: layout
extends: _tasks.yaml
scenarios:
  html_to_tsv: {extends: _html_to_tsv, matrix: {tier: [8k]}}
  path_traversal: {extends: _path_traversal, matrix: {tier: [8k]}}
  tom_tracking: {extends: _tom_tracking, matrix: {tier: [8k]}}
  countdown: {extends: _countdown, matrix: {tier: [8k]}}
  travel_planning: {extends: _travel_planning, matrix: {tier: [8k]}}

aggregates:
  overall: {mean: [html_to_tsv.f1, "*.accuracy"]}
