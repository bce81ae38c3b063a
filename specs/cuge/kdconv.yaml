# yaml-language-server: $schema=../../docs/spec.schema.json
name: cuge-kdconv
description: Continue a conversation with given facts
extends: _base.yaml
scenarios:
  kdconv:
    extends: _free_text
    source_status: unconfirmed
    source: {file: ./cuge/kdconv.json}
    explode: {values: "{{ messages[1:] }}", as: reply}
    group: "{{ messages[:2] | map(attribute='message') | join(' ') }}"
    instruction: "请接着对话说下一句；如有资料，请用上。\n\n"
    prompt: |-
      {% for fact in reply.attrs | default([]) -%}
      资料：{{ fact.name }}，{{ fact.attrname }}：{{ fact.attrvalue }}
      {% endfor %}{% for turn in messages[:reply_index + 1] -%}
      {{ '\n' if not loop.first }}{{ loop.cycle('甲', '乙') }}：{{ turn.message }}
      {%- endfor %}
    cue: "\n{{ '乙甲'[reply_index % 2] }}："
    answer: "{{ reply.message }}"
