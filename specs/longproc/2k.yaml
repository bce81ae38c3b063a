# yaml-language-server: $schema=../../docs/spec.schema.json
name: longproc-2k
description: LongProc's tasks whose answers have up to 2K tokens
source_status: layout
extends: _tasks.yaml
scenarios:
  html_to_tsv: {extends: _html_to_tsv, matrix: {tier: [2k]}}
  pseudo_to_code: {extends: _pseudo_to_code, matrix: {tier: [2k]}}
  path_traversal: {extends: _path_traversal, matrix: {tier: [2k]}}
  tom_tracking: {extends: _tom_tracking, matrix: {tier: [2k]}}
  countdown: {extends: _countdown, matrix: {tier: [2k]}}
  travel_planning: {extends: _travel_planning, matrix: {tier: [2k]}}

aggregates:
  overall: {mean: [html_to_tsv.f1, "*.accuracy"]}
