# yaml-language-server: $schema=../../docs/spec.schema.json
scenarios:
  _long:
    source_status: real
    sample: 100
    length:
      tokens: [8k, 16k, 32k, 64k, 128k]
      # Its vocabulary is small and it splits digits, so most models need fewer tokens for the same text.
      tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
      reserve: 64  # for a chat template
    chat: {shots: inline}

  # Real material can run out at the longest lengths. Compiling then says for how many items.
  _real:
    extends: _long
    source_status: layout
    length: {underfill: allow}

  _from_archive:
    extends: _real
    source: &archive
      url: https://huggingface.co/datasets/princeton-nlp/HELMET/resolve/c5b85e7f0d954ffe71b3fe5b6d1da17a11094b1b/data.tar.gz
      sha256: 9d693981aa3c065b8b2ff82ddf946141cdc4ece4524f18bff6f3fbd2a86982d9
    shots: {count: 2, pick: per_item, source: *archive}

  _book:
    extends: _real
    length:
      fill: story
      marker: " ... [the rest is left out]"

  _infinitebench:
    extends: _book
    source: {hub: xinrongzhang2022/InfiniteBench, revision: 90f0394333616266d9fe85824ceaf505093cbaa5}
    where: "{{ context | length > 260000 }}"  # about 64k tokens
    id: "{{ id }}"
    vars: {story: "{{ context }}"}
