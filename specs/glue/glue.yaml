# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue
description: Nine tasks of English sentence understanding, on the validation sets (Wang et al. 2019)
extends: [cola.yaml, sst2.yaml, mrpc.yaml, qqp.yaml, stsb.yaml, mnli.yaml, qnli.yaml, rte.yaml, wnli.yaml]
aggregates:
  overall: {mean: [cola.matthews, sst2.accuracy, mrpc, qqp, stsb, mnli, qnli.accuracy, rte.accuracy, wnli.accuracy]}
