# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme
description: Nine tasks in 40 languages, with a variant of the two retrieval tasks (Hu et al. 2020)
license: that of each task; XNLI and some treebanks are non-commercial
extends: [xnli.yaml, pawsx.yaml, pos.yaml, ner.yaml, xquad.yaml, mlqa.yaml, tydiqa.yaml, bucc.yaml, tatoeba.yaml]
aggregates:
  overall: {mean: [xnli, pawsx, pos, ner, xquad, mlqa, tydiqa, bucc, tatoeba]}
  # With scores that suit every script, and parts of speech counted by token.
  pos_accuracy: {mean: [pos.tag_accuracy]}
  overall_unicode: {mean: [xnli, pawsx, pos_accuracy, ner, xquad_unicode, mlqa_unicode, tydiqa_unicode, bucc, tatoeba]}
