# yaml-language-server: $schema=../../docs/spec.schema.json
license: Apache-2.0; the web pages, SPoC and Natural Plan keep their own terms
scenarios:
  _task:
    source: &data
      url: https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/
      checksums: data.sums
    sample: 100
    chat: {mode: always, shots: inline}
    generate: {max_tokens: "{{ {'0.5k': 1024, '2k': 3072, '8k': 10240}[tier] }}"}

  _html_to_tsv:
    extends: _task
    source: {member: "html_to_tsv/html_to_tsv_{{ tier }}.json"}
    join:
      - {source: {<<: *data, member: html_to_tsv/prompts.yaml}, as: wording}
      - source:
          url: https://raw.githubusercontent.com/princeton-pli/LongProc/78e873ae395e42625fba7942bbb92713de08b2a6/data/html_to_tsv/
          checksums: pages.sums
          member: "webpage/*_{{ tier }}_*.html"
          format: text
          rows: file
        on: html_path
        right_on: name
        as: page
    id: "{{ task_id }}"
    group: "{{ website_id }}"
    prompt: >-
      {{ wording.USER_PROMPT.format(html_str=page.text, task_topic=task_topic, task_description=task_description,
      filtering_instruction=filtering_instruction, tsv_header=tsv_header) }}
    answer: "{{ gt }}"
    metrics:
      # From the fence to the last one, or to the end if it was cut off; else everything.
      - {name: table_match, as: f1, extract: &table '(?s)```tsv(.*)```|```tsv(.*)|\A(?!.*```tsv)(.+)'}
      - {name: table_match, as: precision, measure: precision, extract: *table}
      - {name: table_match, as: recall, measure: recall, extract: *table}
    ignore: [duplicate-item]  # as published

  _pseudo_to_code:
    extends: _task
    source: {member: "pseudo_to_code/pseudo_to_code_{{ tier }}.json"}
    join: {source: {<<: *data, member: pseudo_to_code/prompts.yaml}, as: wording}
    group: "{{ problem_id }}"
    prompt: "{{ wording.USER_PROMPT.format(pseudocode=pseudocode_lines | join('\n')) }}"
    answer: "```cpp\n{{ code_lines | join('\n') }}\n```"
    reference:
      tests: "{{ testcases[:10] }}"
      headers: "{{ wording.USER_PROMPT.split('```')[1].removeprefix('cpp') }}"  # those that the prompt promises
    metrics:
      - {name: passes_tests, as: accuracy, preamble: headers, extract: '(?s)```(?:cpp|c\+\+)(.*)```'}
    ignore: [duplicate-item]  # 13 rows of the 2K tier are copies

  _path_traversal:
    extends: _task
    source: {member: "path_traversal/path_traversal_{{ tier }}.json"}
    join: {source: {<<: *data, member: path_traversal/prompts.yaml}, as: wording}
    prompt: "{{ wording.USER_PROMPT.format(city_context=context_nl, src_city=question_repr[0], dst_city=question_repr[1]) }}"
    answer: "<Route>\n{{ answer_nl }}\n</Route>"
    metrics:
      - {name: line_match, as: accuracy, tag: Route}
      - {name: line_match, as: partial, tag: Route, partial: true}

  _tom_tracking:
    extends: _task
    source: {member: "tom_tracking/tom_tracking_{{ tier }}.json"}
    join: {source: {<<: *data, member: tom_tracking/prompts.yaml}, as: wording}
    prompt: "{{ wording.USER_PROMPT.format(story=story, question=question) }}"
    answer: "{{ solution }}"
    metrics:
      - &beliefs
        name: line_match
        as: accuracy
        lines: '^-(.*)'
        normalize: words
        ignore_words: a an the on in at of is are step location belief think thinks believe believes know knows
      - {<<: *beliefs, as: partial, partial: true}

  _countdown:
    extends: _task
    source: {member: "countdown/countdown_{{ tier }}.json"}
    join: &countdown_prompt {source: {<<: *data, member: countdown/prompts.yaml}, as: wording}
    # The two published examples are rows of the test files.
    where: "{{ (nums, target) not in [([40, 19, 23, 7], 29), ([9, 16, 6, 18], 12)] }}"
    vars:
      worked: "{{ demonstration | replace('<Search Procedure>', '# Search Procedure') | replace('\n</Search Procedure>', '') }}"
    instruction: "{{ wording.USER_PROMPT.split('{demonstration}')[0].format() }}"
    shots:
      count: 2
      pick: first
      source: {<<: *data, member: "countdown/countdown_*.json"}
      join: *countdown_prompt
      where: "{{ (nums, target) in [([40, 19, 23, 7], 29), ([9, 16, 6, 18], 12)] }}"
      prompt: "# Example\nNumbers: {{ nums }}\nTarget: {{ target }}"
    prompt: "{{ wording.USER_PROMPT.split('{demonstration}')[1].lstrip().format(nums=nums, target=target) }}"
    answer_separator: "\n\n"
    answer: "{{ worked }}"
    reference: {numbers: "{{ nums }}", target: "{{ target }}", search: "{{ worked }}"}
    metrics:
      - {name: equation_chain, as: accuracy, tag: Solution}
      # Of an operation, its operands count, and whether the branch is given up.
      - name: equation_chain
        as: partial
        tag: Solution
        procedure: search
        lines: '^( +\|- Pick.*)|^( +\|- Try [^=]*)(?:.*(drop this branch))?'

  _travel_planning:
    extends: _task
    source_status: layout
    source: {member: travel_planning/travel_planning_all.json}
    join: &travel_prompt {source: {<<: *data, member: travel_planning/prompts.yaml}, as: wording}
    where: "{{ estimated_output_tokens < 2048 if tier == '2k' else 4096 <= estimated_output_tokens < 8192 }}"
    vars: {worked: {file: trip_search.jinja}}
    instruction: "{{ wording.USER_PROMPT.split('{demonstration}')[0].format() }}"
    shots:
      count: 4
      pick: first
      source: {<<: *data, member: travel_planning/travel_planning_icl_examples.json}
      join: *travel_prompt
      where: "{{ true }}"
      prompt: "# Example\n{{ disambig_question_text }}"
    prompt: "{{ wording.USER_PROMPT.split('{demonstration}')[1].lstrip().format(problem=disambig_question_text) }}"
    answer_separator: "\n\n"
    answer: "{{ worked }}"
    reference:
      stays: "{{ zip(ground_truth_cities.split('**') | select, ground_truth_durations.split('**') | select) }}"
      search: "{{ worked }}"
    metrics:
      - {name: itinerary_match, as: accuracy, tag: Plan}
      - name: itinerary_match
        as: partial
        tag: Plan
        procedure: search
        start: <Solving Procedure>
        normalize: words
        extra_words: true
