# yaml-language-server: $schema=../../docs/spec.schema.json
name: longproc
description: LongProc's six procedures, with answers of up to 0.5K, 2K and 8K tokens (Ye et al. 2025)
source_status: layout
extends: _tasks.yaml
scenarios:
  html_to_tsv: {extends: _html_to_tsv, matrix: {tier: [0.5k, 2k, 8k]}}
  pseudo_to_code: {extends: _pseudo_to_code, matrix: {tier: [0.5k, 2k]}}
  path_traversal: {extends: _path_traversal, matrix: {tier: [0.5k, 2k, 8k]}}
  tom_tracking: {extends: _tom_tracking, matrix: {tier: [0.5k, 2k, 8k]}}
  countdown: {extends: _countdown, matrix: {tier: [0.5k, 2k, 8k]}}
  travel_planning: {extends: _travel_planning, matrix: {tier: [2k, 8k]}}

# The tiers have different tasks, which `by` would refuse.
aggregates:
  tier-0_5k: {mean: [html_to_tsv/tier=0.5k.f1, "*/tier=0.5k.accuracy"]}
  tier-2k: {mean: [html_to_tsv/tier=2k.f1, "*/tier=2k.accuracy"]}
  tier-8k: {mean: [html_to_tsv/tier=8k.f1, "*/tier=8k.accuracy"]}
