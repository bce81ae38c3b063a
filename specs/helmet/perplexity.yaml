# yaml-language-server: $schema=../../docs/spec.schema.json
name: long-perplexity
description: Perplexity of one passage of each PG-19 book, after 8K to 128K of what precedes it
license: Apache-2.0; the books are in the public domain
extends: _base.yaml
scenarios:
  pg19:
    extends: _real
    source: {hub: emozilla/pg19-test, split: test}
    where: "{{ text | length > 580000 }}"  # enough for 128k tokens
    vars:
      # The passage is about 2,000 characters, and ends well before any index or licence.
      start: "{{ text.rindex(' ', 0, text | length - 22000) }}"
      before: "{{ text[:start].rstrip() }}"
    prompt: "{{ before }}"
    continuation: "{{ text[before | length:text.index(' ', start + 2000)] }}"
    answer_separator: ""
    length: {fill: before, cut: start, reserve: 1024}
    chat: {mode: never}
    metrics: [{name: perplexity, per: word}]
    ignore: [few-items, doubled-space]
