# yaml-language-server: $schema=../../docs/spec.schema.json
license: non-commercial research; accept the terms at microsoft.github.io/XGLUE
extends: ../xtreme/_base.yaml
scenarios:
  _archive:
    source: &archive
      url: https://xglue.blob.core.windows.net/xglue/xglue_full_dataset.tar.gz
      sha256: e11016c02d8565d00119833a16679bbbe0fec437f5ad53c2d3f9eef6fa03f65b
    shots: {count: 0, source: *archive}

  _table:
    extends: _archive
    source: &table {format: tsv, quotes: false}
    shots: {source: *table}
    cue: "\nAnswer:"
    metrics: [accuracy]

  # A token and its tag on each line, and a blank line after each sentence.
  _columns: &columns
    source: &sentences {<<: *archive, format: text, rows: paragraph}
    shots: {source: *sentences}
    where: "{{ text | regex_replace('(?m)^-DOCSTART-.*', '') | trim != '' }}"
    vars:
      lines: "{{ (text | regex_replace('(?m)^-DOCSTART-.*', '')).split('\\n') | select }}"
      tokens: '{{ lines | map("regex_replace", "\\s+\\S+\\s*$", "") }}'
      tags: '{{ lines | map("regex_replace", "^.*\\s(?=\\S)", "") | join(" ") }}'
  _tagged_entities: {<<: *columns, extends: _tags}
  _tagged_words: {<<: *columns, extends: _parts_of_speech}

  # Two files whose lines correspond.
  _aligned:
    source: &lines {<<: *archive, format: text, rows: numbered}
    join: &target {source: *lines, on: line, as: target}
    shots: {count: 0, source: *lines, join: *target}
    answer: "{{ target.text | trim }}"
    generate: {max_tokens: 64, stop: ["\n"]}
    overflow: {cut: text}
    metrics: [{name: bleu, tokens: 13a, lowercase: true}]
