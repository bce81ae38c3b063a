# yaml-language-server: $schema=../../docs/spec.schema.json
license: that of each source corpus; research use
scenarios:
  # The test labels are hidden. `--set shots.count=N` draws examples from the training set.
  _glue:
    source: {hub: nyu-mll/glue, split: validation}
    shots: {count: 0, source: {hub: nyu-mll/glue, split: train}}
    cue: "\nAnswer:"
    answer_index: "{{ label }}"
    metrics: [accuracy]
