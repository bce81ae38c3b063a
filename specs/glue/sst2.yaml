# yaml-language-server: $schema=../../docs/spec.schema.json
name: glue-sst2
description: The sentiment of a line from a film review
extends: _base.yaml
scenarios:
  sst2:
    extends: _glue
    source_status: real
    source: {config: sst2}
    shots: {source: {config: sst2}}
    prompt: "Review: {{ sentence | trim }}\nIs the reviewer's opinion negative or positive?"
    choices: [negative, positive]
