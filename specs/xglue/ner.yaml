# yaml-language-server: $schema=../../docs/spec.schema.json
name: xglue-ner
description: Named entities in news, in 4 languages
extends: _base.yaml
scenarios:
  ner:
    extends: _tagged_entities
    source_status: layout
    matrix: {lang: [de, en, es, nl]}
    source: {member: "xglue_full_dataset/NER/{{ lang }}.test"}
    shots: {source: {member: xglue_full_dataset/NER/en.train}}
    instruction: >+
      Tag each numbered token, one a line, as in "1. O". B-PER, B-ORG, B-LOC and B-MISC begin the name of a person, an
      organisation, a place and anything else; I-PER, I-ORG, I-LOC and I-MISC continue one; O is for other tokens.

    metrics: [{name: entity_f1, as: f1}]
aggregates:
  ner: {mean: [ner.f1]}
