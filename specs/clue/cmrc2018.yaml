# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-cmrc2018
description: Questions on a passage, in simplified characters
license: CC BY-SA 4.0
extends: _base.yaml
scenarios:
  cmrc2018:
    extends: _span
    source_status: real
    source: {config: cmrc2018}
    shots: {source: {config: cmrc2018}}
