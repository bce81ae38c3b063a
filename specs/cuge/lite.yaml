# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-lite
description: CUGE's seven representative data sets, from your own files, with both forms of its index (Yao et al. 2021)
extends: [ccpm.yaml, c3.yaml, sogou_log.yaml, lcsts.yaml, kdconv.yaml, wmt20.yaml, math23k.yaml]
aggregates:
  # As the report describes it: the mean of each score over that of mT5-Small.
  described_index:
    scale: 100
    mean: &baselines
      - {of: ccpm.accuracy, high: 0.877}
      - {of: c3.accuracy, high: 0.415}
      - {of: sogou_log.ndcg, high: 0.292}
      - {of: lcsts.rouge_l, high: 0.331}
      - {of: kdconv.bleu, high: 8.76}
      - {of: wmt20.bleu, high: 9.1}
      - {of: math23k.accuracy, high: 0.184}
  # As the report's table has it: the sum of the scores over the sum of mT5-Small's.
  published_index: {scale: 100, weight: span, mean: *baselines}
