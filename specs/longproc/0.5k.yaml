# yaml-language-server: $schema=../../docs/spec.schema.json
name: longproc-0.5k
description: LongProc's tasks whose answers have up to 0.5K tokens
source_status: real
extends: _tasks.yaml
scenarios:
  html_to_tsv: {extends: _html_to_tsv, matrix: {tier: [0.5k]}}
  pseudo_to_code: {extends: _pseudo_to_code, matrix: {tier: [0.5k]}}
  path_traversal: {extends: _path_traversal, matrix: {tier: [0.5k]}}
  tom_tracking: {extends: _tom_tracking, matrix: {tier: [0.5k]}}
  countdown: {extends: _countdown, matrix: {tier: [0.5k]}}

aggregates:
  overall: {mean: [html_to_tsv.f1, "*.accuracy"]}
