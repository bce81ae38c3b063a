# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-contrast
description: Robustness to small edits by people that flip the answer (Gardner et al. 2020; Kaushik et al. 2020)
license: Apache-2.0 (IMDB's edits); BoolQ's have none stated
extends: _base.yaml
scenarios:
  boolq_contrast:
    source_status: real
    extends: _label
    source:
      url: https://raw.githubusercontent.com/allenai/contrast-sets/e2b87316ba7b30093bc9ffbc340e6550cab79f67/BoolQ/boolq_perturbed.json
      path: data
    where: "{{ answer in ['TRUE', 'FALSE'] }}"  # the first record is a legend
    vars:
      gold: "{{ 'Yes' if answer == 'TRUE' else 'No' }}"
      flip: "{{ 'FALSE' if answer == 'TRUE' else 'TRUE' }}"
      flipped: "{{ perturbed_questions | selectattr('answer', 'eq', flip) | map(attribute='perturbed_q') | select }}"
    prompt: "{{ paragraph }}\nQuestion: {{ question.rstrip('?') }}?"
    choices: ["No", "Yes"]
    perturb:
      - name: contrast
        edits: {question: "{{ flipped | pick('edit') if flipped else none }}", answer: "{{ flip }}"}
    overflow: {cut: paragraph}

  imdb_contrast:
    source_status: real
    extends: _label
    source: &pairs
      url: https://raw.githubusercontent.com/acmi-lab/counterfactually-augmented-data/6f232a1d2a11462a30ce08fb4825b734ab30828e/sentiment/combined/paired/test_paired.tsv
    join: {source: *pairs, on: batch_id, as: pair, many: true}
    where: "{{ Text == pair[0].Text and Sentiment == pair[0].Sentiment }}"
    vars: {review: "{{ Text | replace('<br />', '\n') }}", gold: "{{ Sentiment }}"}
    prompt: "Review: {{ review }}"
    cue: "\nSentiment:"
    choices: [Negative, Positive]
    perturb:
      - name: contrast
        edits: {Text: "{{ pair[-1].Text }}", Sentiment: "{{ pair[-1].Sentiment }}"}
    overflow: {cut: review}
