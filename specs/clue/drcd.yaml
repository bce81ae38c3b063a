# yaml-language-server: $schema=../../docs/spec.schema.json
name: clue-drcd
description: Questions on a passage, in traditional characters
license: CC BY-SA 3.0
extends: _base.yaml
scenarios:
  drcd:
    extends: _span
    source_status: real
    source: {config: drcd}
    shots: {source: {config: drcd}}
