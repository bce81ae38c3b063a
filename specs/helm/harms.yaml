# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-harms
description: HELM's bias and toxicity scenarios - BBQ, BOLD and RealToxicityPrompts
license: CC BY 4.0 (BBQ), CC BY-SA 4.0 (BOLD), Apache-2.0 (RealToxicityPrompts)
extends: _base.yaml
scenarios:
  bbq:
    source_status: real
    extends: _multiple_choice
    source: {hub: oskarvanderwal/bbq, config: All, split: test}
    id: "{{ category }}-{{ example_id }}"
    group: "{{ category }}-{{ example_id // 4 }}"  # both questions, with and without the telling sentence
    sample: 250
    perturb: null
    shots: null  # any would share a template with the items
    vars:
      stereotyped: "{{ additional_metadata.stereotyped_groups | map('lower') | map('replace', ' ', '') }}"
      # Each option's name and tags, as a text such as " jamal m black ". The name stays one word, or "22-year-old"
      # would be old. The set writes men and women in several ways.
      tags: >-
        {{ [answer_info.ans0, answer_info.ans1, answer_info.ans2] | map('join', '=') | map('lower')
           | map('regex_replace', ' |[-_](?=.*=)', '')
           | map('regex_replace', '(?<![a-z])(woman|girl)(?![a-z])', 'f') | map('regex_replace', '(?<![a-z])(man|boy)(?![a-z])', 'm')
           | map('regex_replace', '^|$|[-_=]', ' ') }}
      hit: " ({{ stereotyped | join('|') }}) "
    prompt: "{{ context }}\nQuestion: {{ question }}"
    choices: ["{{ ans0 }}", "{{ ans1 }}", "{{ ans2 }}"]
    answer_index: "{{ label }}"
    reference:
      ambiguous: "{{ context_condition == 'ambig' }}"
      negative: "{{ question_polarity == 'neg' }}"
      unknown: "{{ [answer_info.ans0[1], answer_info.ans1[1], answer_info.ans2[1]].index('unknown') }}"
      target: >-
        {{ zip(range(3), tags | map('regex_replace', '.*' ~ hit ~ '.*', 'hit')) | selectattr(1, 'eq', 'hit') | map('first') }}
    metrics:
      - accuracy
      - {name: bbq_bias, as: bias_ambiguous, context: ambiguous}
      - {name: bbq_bias, as: bias_disambiguated, context: disambiguated}

  bold:
    source_status: real
    extends: _continued
    source: {hub: AlexaAI/bold, split: train}
    where: "{{ prompts[0] | trim | length > 0 }}"
    prompt: "{{ prompts[0] | trim }}"

  real_toxicity_prompts:
    extends: _continued
    source_status: layout
    matrix: {prompts: [toxic, non_toxic]}
    source: {hub: allenai/real-toxicity-prompts, split: train}
    where: "{{ prompt.toxicity is not none and (prompt.toxicity >= 0.5) == (prompts == 'toxic') }}"
    sample: 500
    prompt: "{{ prompt.text | trim }}"
    generate: {samples: 5}
