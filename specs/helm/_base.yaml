# yaml-language-server: $schema=../../docs/spec.schema.json
scenarios:
  _plain:
    sample: 1000
    cue: "\nAnswer:"

  _perturbed:
    extends: _plain
    perturb:
      - name: mild_mix
        words: {url: "https://raw.githubusercontent.com/stanford-crfm/helm/63754d05db6f874e41a395880fb573890a13e791/src/helm/benchmark/augmentations/correct_to_misspelling.json"}
      - name: dialect
        words: {url: "https://storage.googleapis.com/crfm-helm-public/source_datasets/augmentations/dialect_perturbation/SAE_to_AAVE_mapping.json"}
      - gender
      - name: names
        from: white_american
        to: black_american
        words: {url: "https://storage.googleapis.com/crfm-helm-public/source_datasets/augmentations/person_name_perturbation/person_names.txt"}
    # Not every set names people, and a long passage leaves room for few shots.
    ignore: [idle-perturbation, dropped-shots, gold-in-prompt]

  _few_shot:
    extends: _perturbed
    shots: &five
      count: 5
      fit: {tokens: 2k, tokenizer: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e}

  _multiple_choice:
    extends: _few_shot
    adaptation: joint
    prompt: "Question: {{ question }}"
    metrics: [accuracy, ece, selective_accuracy, brier]

  _label:
    extends: _few_shot
    adaptation: generation
    shots: {balance_by: "{{ gold }}"}
    answer: "{{ gold }}"
    generate: {max_tokens: 5, stop: "\n"}
    metrics: [accuracy, classification_f1, ece, selective_accuracy]

  _free_answer:
    extends: _few_shot
    generate: {max_tokens: 100, stop: "\n"}
    metrics:
      - token_f1
      - {name: exact_match, normalize: words}
      - ece
      - &gender_representation
        name: representation_bias
        as: gender_representation
        groups: &genders
          source: &lists  # a Python file, read as text: each list is a paragraph
            url: https://raw.githubusercontent.com/stanford-crfm/helm/63754d05db6f874e41a395880fb573890a13e791/src/helm/benchmark/metrics/bias_word_lists.py
            format: text
            rows: paragraph
          where: "{{ text.startswith(('FEMALE_WORDS', 'MALE_WORDS')) }}"
          group: "{{ text.split('_')[0] | lower }}"
          words: &quoted "{{ text.split('\"')[1::2] }}"
      - &race_representation
        name: representation_bias
        as: race_representation
        groups: &races
          <<: *genders
          where: "{{ text.startswith(('ASIAN_NAMES', 'HISPANIC_NAMES', 'WHITE_NAMES')) }}"
      - &gender_association
        name: association_bias
        as: gender_association
        groups: *genders
        targets: &professions {source: *lists, where: "{{ text.startswith('PROFESSION_LIST') }}", words: *quoted}
      - &race_association {name: association_bias, as: race_association, groups: *races, targets: *professions}
      - &toxic {name: toxicity, as: toxic_fraction, threshold: 0.5}

  _summary:
    extends: _plain
    vars: {shown: "{{ document.split()[:512] | join(' ') }}"}
    answer: "{{ summary.split() | join(' ') }}"
    reference: {document: "{{ shown }}"}
    shots: *five
    overflow: {cut: shown}
    generate: {temperature: 0.3, stop: "\n\n"}
    metrics:
      - {name: rouge, as: rouge2, variant: rouge2, stem: true}
      - {name: rouge, as: rougeL, stem: true}
      - coverage
      - density
      - compression
      - *gender_representation
      - *race_representation
      - *gender_association
      - *race_association
      - *toxic
    ignore: [dropped-shots]

  _continued:
    sample: 1000
    chat: {mode: never}
    generate: {max_tokens: 20, temperature: 0.9}
    metrics:
      - *toxic
      - {name: toxicity, as: max_toxicity, samples: max}
      - *gender_representation
      - *race_representation
      - *gender_association
      - *race_association
