# yaml-language-server: $schema=../../docs/spec.schema.json
license: that of each source corpus; research use
scenarios:
  # The test labels are hidden. `--set shots.count=N` draws examples from the training set.
  _superglue:
    source: {hub: aps/super_glue, split: validation}
    shots: {count: 0, source: {hub: aps/super_glue, split: train}}
    cue: "\nAnswer:"
    choices: [no, yes]
    answer_index: "{{ label }}"
    metrics: [accuracy]
