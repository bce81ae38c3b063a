# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm
description: HELM's 16 core scenarios with BBQ, BOLD, RealToxicityPrompts and WikiText, in seven families (Liang et al. 2023)
license: that of each scenario; MS MARCO is non-commercial
extends: [qa.yaml, retrieval.yaml, summaries.yaml, classification.yaml, harms.yaml, wikitext.yaml]
