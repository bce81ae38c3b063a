# yaml-language-server: $schema=../../docs/spec.schema.json
name: xtreme-tydiqa
description: Questions on a gold passage, written in 9 languages
license: Apache-2.0
extends: _base.yaml
scenarios:
  tydiqa:
    extends: _span
    source_status: layout
    matrix: {lang: [ar, bn, en, fi, id, ko, ru, sw, te]}
    source: {hub: google/xtreme, config: tydiqa, split: validation}
    where: >-
      {{ id.startswith(dict(ar='arabic', bn='bengali', en='english', fi='finnish', id='indonesian', ko='korean', ru='russian',
      sw='swahili', te='telugu')[lang]) }}
    shots:
      source: {hub: google/xtreme, config: tydiqa, split: train}
      where: "{{ id.startswith('english') }}"
aggregates:
  tydiqa: {mean: [tydiqa.exact_match, tydiqa.f1]}
  tydiqa_unicode: {mean: [tydiqa.unicode_match, tydiqa.unicode_f1]}
