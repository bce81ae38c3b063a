# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge
description: CUGE's 21 data sets under 7 capabilities, from your own files (Yao et al. 2021)
extends: [
  lite.yaml, pku_seg.yaml, weibo_seg.yaml, pku_segpos.yaml, cmeee.yaml, finre.yaml, yaclc.yaml, spr.yaml, clozet.yaml,
  gcrc.yaml, wantwords.yaml, kbqa.yaml, cepsum.yaml, e_reviews.yaml, ncls.yaml
]
# Baselines are published for the Lite set alone, so these means of data sets, tasks and capabilities are not normalised.
aggregates:
  segmentation: {mean: [pku_seg.f1, weibo_seg.f1]}
  reading: {mean: [c3.accuracy, gcrc.accuracy]}
  summarization: {mean: [lcsts.rouge_l, cepsum.rouge_l]}

  word_and_sentence: {mean: [segmentation, pku_segpos.f1, ccpm.accuracy, cmeee.f1, finre.f1, yaclc.f1]}
  discourse: {mean: [spr.f1, clozet.accuracy, reading]}
  information: {mean: [wantwords.exact_match, kbqa.exact_match, sogou_log.ndcg]}
  generation: {mean: [summarization, {of: e_reviews.bleu, high: 100}]}
  conversation: {mean: [{of: kdconv.bleu, high: 100}]}
  multilingual: {mean: [{of: wmt20.bleu, high: 100}, ncls.rouge_l]}
  mathematics: {mean: [math23k.accuracy]}

  raw_mean: {mean: [word_and_sentence, discourse, information, generation, conversation, multilingual, mathematics]}
