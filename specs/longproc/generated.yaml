# yaml-language-server: $schema=../../docs/spec.schema.json
name: longproc-generated
description: Countdown and path traversal after LongProc, made from the seed for answers of any length
license: generated
source_status: real
scenarios:
  _generated:
    matrix: {tier: [0.5k, 2k, 8k]}
    chat: {mode: always, shots: inline}
    answer_separator: "\n\n"
    generate: {max_tokens: "{{ (tier | string | lower | replace('k', 'e3') | float / 1000 * 1280 + 512) | int }}"}

  countdown:
    extends: _generated
    source:
      generator: countdown
      count: 100
      options: {steps: "{{ (tier | string | lower | replace('k', 'e3') | float / 1000 * 1024 / 24) | int }}"}  # the tokens of a step
    instruction: |+
      Reach a target number by combining the given numbers with +, -, * and /. Use each number once. Every result must be a whole number from 1 to 2000.

      Search depth first. Take the pairs of the current list from left to right. For each pair, with the larger number first, try +, -, * and / in that order. Put a result that is allowed at the front of the numbers left, and go on with that list. Stop as soon as the last result is the target.

      Write out every step as the examples do. Then give the equations alone, one to a line, between <Solution> and </Solution>.

    shots:
      count: 2
      pick: first
      source: {generator: countdown, count: 4, options: {steps: 30}}
    prompt: "Numbers: {{ numbers }}\nTarget: {{ target }}"
    vars: {worked: {file: number_search.jinja}}
    answer: "{{ worked }}"
    reference: {numbers: "{{ numbers }}", target: "{{ target }}", search: "{{ worked }}"}
    metrics:
      - {name: equation_chain, as: accuracy, tag: Solution}
      - {name: equation_chain, as: partial, tag: Solution, procedure: search, lines: '^ *(- .*\S)'}

  path_traversal:
    extends: _generated
    source:
      generator: route
      count: 100
      options: {steps: "{{ (tier | string | lower | replace('k', 'e3') | float / 1000 * 1024 / 13) | int }}"}
    instruction: |+
      On each map below, every town has exactly one way out, and it cannot be travelled backwards. Follow the links from one town until you first reach another. Give every leg on a line of its own, between <Route> and </Route>, as the example does.

    shots:
      count: 1
      pick: first
      source: {generator: route, count: 2, options: {steps: 4}}
    prompt: |-
      A new map:
      {% for link in links %}The {{ link.transport }} out of {{ link.origin }} goes to {{ link.destination }}.
      {% endfor %}
      How do you get from {{ start }} to {{ end }}?
    answer: |-
      <Route>
      {% for leg in route %}Leave {{ leg.origin }} by {{ leg.transport }} for {{ leg.destination }}.
      {% endfor %}</Route>
    metrics:
      - {name: line_match, as: accuracy, tag: Route}
      - {name: line_match, as: partial, tag: Route, partial: true}

aggregates:
  overall: {by: tier, mean: ["*.accuracy"]}
