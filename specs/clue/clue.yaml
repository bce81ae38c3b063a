# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue
description: Eleven tasks of Chinese understanding, on the validation sets (Xu et al. 2020)
license: that of each source corpus; OCNLI is non-commercial
extends: [
  afqmc.yaml, tnews.yaml, iflytek.yaml, cmnli.yaml, ocnli.yaml, wsc.yaml, csl.yaml, cmrc2018.yaml, drcd.yaml, chid.yaml,
  c3.yaml
]
aggregates:
  classification: {mean: [afqmc.accuracy, tnews.accuracy, iflytek.accuracy, cmnli.accuracy, wsc.accuracy, csl.accuracy]}
  reading: {mean: [cmrc2018.exact_match, chid.accuracy, c3.accuracy]}
  overall:  # the leaderboard's nine, with OCNLI in place of CMNLI
    mean: [
      afqmc.accuracy, tnews.accuracy, iflytek.accuracy, ocnli.accuracy, wsc.accuracy, csl.accuracy,
      cmrc2018.exact_match, chid.accuracy, c3.accuracy
    ]
