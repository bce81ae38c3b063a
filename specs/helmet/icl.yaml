# yaml-language-server: $schema=../../docs/spec.schema.json
name: helmet-icl
description: HELMET's many-shot classification with shuffled numeric labels, five sets, 8K to 128K
license: CC BY 4.0 (Banking77, NLU) and CC BY 3.0 (CLINC150); TREC states none
extends: _base.yaml
scenarios:
  _icl:
    extends: _real
    sample: 500
    instruction: "Work out from the examples which label the last text gets. Reply with \"label:\" and its number alone.\n\n"
    shots: {pick: per_item, balance_by: "{{ kind }}", labels_as: kinds}
    prompt: "{{ text | trim }}"
    cue: "\nlabel:"
    answer: "{{ kinds.index(kind) }}"
    length: {fill: shots}
    generate: {max_tokens: 20, stop: ["\n"]}
    metrics: [{name: exact_match, normalize: words, extract: {after: "label:"}}]

  trec_coarse:
    extends: _icl
    # A commit of the hub's Parquet conversion, since the main branch needs a loading script.
    source: &trec {hub: CogComp/trec, split: test, revision: 65752bf53af25bc935a0dce92fb5b6c930728450}
    shots: {source: {<<: *trec, split: train}}
    vars: {kind: "class {{ coarse_label }}"}
  trec_fine:
    extends: trec_coarse
    vars: {kind: "class {{ fine_label }}"}

  banking77:
    extends: _icl
    source_status: real
    source:
      url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/test.csv
      sha256: d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d
    shots:
      source:
        url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/train.csv
        sha256: b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b
    vars: {kind: "{{ category }}"}

  clinc150:
    extends: _icl
    source_status: real
    source: &clinc
      url: https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/data_oos_plus.json
      sha256: bfcca9ae515623541dc1983c94c4ed7cae9d26b42ae47d74b972e51bb6f7a21f
      path: "*val"  # with the out-of-scope rows
    shots: {source: {<<: *clinc, path: "*train"}}
    vars: {text: "{{ value[0] }}", kind: "{{ value[1] }}"}

  # It has one split, so an item's shots are the other rows.
  nlu:
    extends: _icl
    source:
      url: https://raw.githubusercontent.com/xliuhw/NLU-Evaluation-Data/f6071b496b17d71e6eb43f543af0707f4ff30557/AnnotatedData/NLU-Data-Home-Domain-Annotated-All.csv
      sha256: 5f6dbf6d38fc111217924945ac59c554e0b926d5aa836ecdd0d089d2ca48e1d9
      delimiter: ";"
    where: "{{ answer_annotation | trim not in ['', 'null'] }}"
    vars:
      text: '{{ answer_annotation | regex_replace("\\[[^:\\]]*:+\\s*([^\\]]*)\\]", "\\1") }}'  # [time : six] is six
      kind: "{{ scenario }} {{ intent }}"
    ignore: [shot-overlap]

aggregates:
  icl:
    by: length
    mean:
      - trec_coarse.exact_match
      - trec_fine.exact_match
      - banking77.exact_match
      - clinc150.exact_match
      - nlu.exact_match
