# yaml-language-server: $schema=../../docs/spec.schema.json
extends: _base.yaml
scenarios:
  _needles:
    extends: _long
    source: {generator: needles, count: 100}
    vars:
      asked: "{{ keys[:1] }}"
      wanted: "{{ needles | selectattr('key', 'in', asked) | map(attribute='value') }}"
      noun: number
      plural: "{{ wanted | length > 1 }}"
      what: "secret {{ noun }}{{ 's' if plural }} for {{ asked | join(', ') }}"
    instruction: "Secret {{ noun }}s are hidden in the text below. Remember them, because a question follows.\n\n"
    prompt: |-
      {% for piece in haystack -%}
      {% if piece is string %}{{ piece }}{% else %}One secret {{ noun }} for {{ piece.key }} is {{ piece.value }}.{% endif %}
      {% endfor %}
      According to the text, what {{ 'are all' if plural else 'is' }} the {{ what }}?
    cue: "\nAccording to the text, the {{ what }} {{ 'are' if plural else 'is' }}"
    answer: "{{ wanted }}"
    length: {fill: haystack, keep: "{{ needles }}"}
    generate: {max_tokens: 128}
    metrics: [recall]

  _in_book:
    extends: _needles
    length:
      distractors:
        source:
          url: https://raw.githubusercontent.com/GITenberg/The-Sea-Wolf_1074/a85a80e0e87a0bcf76d31ba6fd3347ba80b4562f/1074-0.txt
          sha256: a9c89e8e2be5fce3f275bbc0f30baa51ba976f6087cc565eb19bbaf25d2e603b
          rows: paragraph
        # Sentences, which are alike enough in size for a depth to mean a share of the text.
        piece: >-
          {{ (text.split() | join(' ') | replace('. ', '.\n') | replace('Mr.\n', 'Mr. ')).splitlines() }}
        # The title pages and the licence hold few whole sentences.
        where: "{{ piece | length > 20 and piece[0] != '_' and piece[-1] in '.?!”' and 'gutenberg' not in piece | lower }}"
        pick: first

  _multikey_2:
    extends: _needles
    length:
      distractors:
        source: {generator: needles, count: "{{ length // 8 }}"}
        piece: "{{ needles }}"
        where: "{{ piece.key not in item.asked and piece.value not in item.wanted }}"
        pick: per_item

  _multikey_3:
    extends: _multikey_2
    source: {options: {key: uuid, value: uuid}}
    vars: {noun: code}
    length:
      distractors:
        source: {count: "{{ length // 24 }}", options: {key: uuid, value: uuid}}

  _multivalue:
    extends: _in_book
    source: {options: {values: 4}}
