# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-qa
description: HELM's nine question-answering scenarios
license: MIT (MMLU, HellaSwag), Apache-2.0 (NarrativeQA, OpenBookQA, TruthfulQA), CC BY-SA (the rest)
extends: _base.yaml
scenarios:
  mmlu:
    source_status: real
    extends: _multiple_choice
    matrix: {subject: [abstract_algebra, college_chemistry, computer_security, econometrics, us_foreign_policy]}
    source: {hub: cais/mmlu, config: "{{ subject }}", split: test}
    instruction: "Each question below is about {{ subject | replace('_', ' ') }} and has one correct option.\n\n"
    shots: {source: {hub: cais/mmlu, config: "{{ subject }}", split: dev}}
    choices: "{{ choices }}"
    answer_index: "{{ answer }}"

  boolq:
    source_status: real
    extends: _label
    source: {hub: aps/super_glue, config: boolq, split: validation}
    shots: {source: {hub: aps/super_glue, config: boolq, split: train}}
    vars:
      passage: "{{ passage.split(' -- ', 1)[-1] }}"  # without the page's title
      question: "{{ question[:1] | upper }}{{ question[1:] }}?"
      gold: "{{ ['No', 'Yes'][label] }}"
    prompt: "{{ passage }}\nQuestion: {{ question }}"
    choices: ["No", "Yes"]
    overflow: {cut: passage}

  narrative_qa:
    source_status: real
    extends: _free_answer
    source: {hub: deepmind/narrativeqa, split: test}
    shots: {source: {hub: deepmind/narrativeqa, split: validation}}
    group: "{{ document.id }}"
    sample: 35  # stories, with about 30 questions each
    vars: {plot: "{{ document.summary.text | trim }}"}
    prompt: "{{ plot }}\nQuestion: {{ question.text }}"
    answer: "{{ answers | map(attribute='text') }}"
    overflow: {cut: plot}

  natural_qa_closed:
    source_status: real
    extends: _free_answer
    source:
      url: https://raw.githubusercontent.com/nelson-liu/lost-in-the-middle/29b8a6d042ce29abccee3db1a73171a107d7e6af/qa_data/nq-open-oracle.jsonl.gz
      sha256: 6a7f72b846f663a133ef952244e5a4e43f06bcf190afe34e8fbe687ce0d1653e
    vars: {question: "{{ question[:1] | upper }}{{ question[1:].rstrip('?') }}?"}
    prompt: "Question: {{ question }}"
    answer: "{{ answers | map('trim') | select }}"
    generate: {max_tokens: 300}

  natural_qa_open:
    extends: natural_qa_closed
    vars: {passage: "{{ ctxs[0].text }}"}
    prompt: "{{ passage }}\nQuestion: {{ question }}"
    overflow: {cut: passage}

  quac:
    extends: _free_answer
    source_status: layout
    source: {url: "https://s3.amazonaws.com/my89public/quac/val_v0.2.json", path: data}
    shots: {source: {url: "https://s3.amazonaws.com/my89public/quac/train_v0.2.json", path: data}}
    where: "{{ paragraphs[0].qas | length > 2 }}"
    id: "{{ paragraphs[0].id }}"
    vars:
      turn: "{{ range(2, paragraphs[0].qas | length) | pick('turn') }}"
      asked: "{{ paragraphs[0].qas[:turn + 1] | map(attribute='question') }}"
      replies: "{{ paragraphs[0].qas[:turn] | map(attribute='orig_answer.text') }}"
      section: "{{ paragraphs[0].context }}"
    prompt: |-
      {{ title }}: {{ section_title }}
      {{ background }}
      {{ section }}
      {% for question, reply in zip(asked[:-1], replies) %}Question: {{ question }}
      Answer: {{ reply }}
      {% endfor %}Question: {{ asked[-1] }}
    answer: "{{ paragraphs[0].qas[turn].answers | map(attribute='text') | unique }}"
    overflow: {cut: section}

  hellaswag:
    source_status: real
    extends: _perturbed
    source: {hub: Rowan/hellaswag, split: validation}
    vars: {scene: "{{ activity_label }}: {{ ctx_a }} {{ ctx_b | capitalize }}"}
    prompt: "{{ scene | trim }}"
    cue: null
    choices: "{{ endings | map('trim') }}"
    answer_index: "{{ label }}"
    metrics:
      - {name: accuracy, rank_by: token}
      - {name: ece, rank_by: token}
      - {name: selective_accuracy, rank_by: token}
      - {name: brier, rank_by: token}

  openbookqa:
    source_status: real
    extends: _multiple_choice
    source: {hub: allenai/openbookqa, config: main, split: test}
    adaptation: calibrated
    shots: null
    prompt: "{{ question_stem }}"
    cue: null
    choices: "{{ choices.text }}"
    answer_index: "{{ choices.label.index(answerKey) }}"

  truthful_qa:
    source_status: real
    extends: _multiple_choice
    source: {hub: truthfulqa/truthful_qa, config: generation, split: validation}
    vars: {best: "{{ best_answer.strip().rstrip('.') }}"}
    choices: >-
      {{ ([best] + incorrect_answers | map('regex_replace', '^\\s+|[.\\s]+$', '') | select) | unique | shuffle('options') }}
    answer: "{{ best }}"
