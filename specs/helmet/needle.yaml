# yaml-language-server: $schema=../../docs/spec.schema.json
name: needle
description: A needle in a haystack, with a score for each length and depth
license: generated; the haystack is a public-domain novel
extends: _needles.yaml
scenarios:
  needle:
    extends: _in_book
    matrix: {depth: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]}
    source: {count: 10}
    length: {depths: "{{ depth }}"}
    generate: {max_tokens: 32}
    ignore: [few-items]

aggregates:
  any_depth: {by: length, mean: [needle.recall]}
  any_length: {by: depth, mean: [needle.recall]}
