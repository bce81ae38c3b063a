# yaml-language-server: $schema=../../docs/spec.schema.json
name: superglue-copa
description: The likelier cause or effect of an event
extends: _base.yaml
scenarios:
  copa:
    extends: _superglue
    source_status: real
    source: {config: copa}
    shots: {source: {config: copa}}
    prompt: "{{ premise }}\n{{ {'cause': 'What led to this?', 'effect': 'What came of this?'}[question] }}"
    choices: ["{{ choice1 }}", "{{ choice2 }}"]
