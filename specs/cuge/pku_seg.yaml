# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-pku-seg
description: Word segmentation of news
extends: _base.yaml
scenarios:
  pku_seg:
    extends: _segmentation
    source_status: unconfirmed
    source: {file: ./cuge/pku_seg.txt}
