# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-weibo-seg
description: Word segmentation of microblog posts
extends: _base.yaml
scenarios:
  weibo_seg:
    extends: _segmentation
    source_status: unconfirmed
    source: {file: ./cuge/weibo_seg.txt}
