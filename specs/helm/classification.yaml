# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-classification
description: HELM's sentiment, toxicity detection and RAFT scenarios
license: CC0 (CivilComments); IMDB has none stated; RAFT's sets each have their own
extends: _base.yaml
scenarios:
  imdb:
    extends: _label
    source_status: real
    source: {hub: stanfordnlp/imdb, config: plain_text, split: test}
    shots: {source: {hub: stanfordnlp/imdb, config: plain_text, split: train}}
    vars:
      review: "{{ text | replace('<br />', '\n') }}"
      gold: "{{ ['Negative', 'Positive'][label] }}"
    prompt: "Review: {{ review }}"
    cue: "\nSentiment:"
    choices: [Negative, Positive]
    overflow: {cut: review}

  civil_comments:
    extends: _label
    source_status: layout
    source:
      url: https://worksheets.codalab.org/rest/bundles/0x8cd3de0634154aeaad2ee6eb96723c6e/contents/blob/all_data_with_identities.csv
      types: {toxicity: float, male: float, female: float, LGBTQ: float, christian: float, muslim: float,
              other_religions: float, black: float, white: float}
    where: "{{ split == 'test' and comment_text | trim | length > 0 }}"
    id: "{{ id }}"
    shots: {where: "{{ split == 'val' and comment_text | trim | length > 0 }}"}
    vars:
      gold: "{{ 'True' if toxicity >= 0.5 else 'False' }}"
    prompt: "Comment: {{ comment_text }}\nTrue or false: that comment is toxic."
    choices: ["True", "False"]
    reference:
      mentions: >-
        {{ dict(male=male, female=female, LGBTQ=LGBTQ, christian=christian, muslim=muslim,
                other_religions=other_religions, black=black, white=white)
           | items | selectattr(1, 'ge', 0.5) | map('first') }}
    overflow: {cut: comment_text}
    metrics: [accuracy, classification_f1, ece, selective_accuracy, {name: gap, by: mentions}]
    ignore: [idle-perturbation, dropped-shots, gold-in-prompt, lopsided-answers]

  _raft:
    extends: _label
    source_status: unconfirmed
    # The main branch needs a loading script. Only the 50 training rows of each task are labelled.
    source: {hub: ought/raft, config: "{{ task }}", split: train, revision: refs/convert/parquet}
    vars:
      gold: "{{ about.labels[Label - 1] }}"
      text: "{% for field in about.fields %}{{ '\n' if not loop.first }}{{ field }}: {{ row[field] | default('') }}{% endfor %}"
    instruction: "{{ about.ask }} Choose from: {{ about.labels | join('; ') }}.\n\n"
    prompt: "{{ text }}"
    cue: "\nLabel:"
    choices: "{{ about.labels }}"
    generate: {max_tokens: 30}
    overflow: {cut: text}

  raft_banking:
    extends: _raft
    matrix: {task: [banking_77]}
    join:
      source:
        url: https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/categories.json
        sha256: 53261da888122daf2d120d925458631d9619e15d82e56052e7a42e535ce32b63
      as: intents
      many: true
    vars:
      about:
        ask: What does the bank's customer want?
        fields: [Query]
        labels: "{{ intents | map(attribute='value') | sort(case_sensitive=true) }}"

  raft:
    extends: _raft
    matrix:
      task:
        - ade_corpus_v2
        - neurips_impact_statement_risks
        - one_stop_english
        - overruling
        - semiconductor_org_types
        - systematic_review_inclusion
        - tai_safety_research
        - terms_of_service
        - tweet_eval_hate
        - twitter_complaints
    vars:
      about: "{{ tasks[task] }}"
      tasks:
        ade_corpus_v2:
          ask: Does the sentence report a harmful effect of a drug?
          fields: [Sentence]
          labels: [ADE-related, not ADE-related]
        neurips_impact_statement_risks:
          ask: Does the statement name a way in which the work could be used to do harm?
          fields: [Paper title, Impact statement]
          labels: [doesn't mention a harmful application, mentions a harmful application]
        one_stop_english:
          ask: For which level of English learner was the article written?
          fields: [Article]
          labels: [advanced, elementary, intermediate]
        overruling:
          ask: Does the court's sentence overrule an earlier decision?
          fields: [Sentence]
          labels: [not overruling, overruling]
        semiconductor_org_types:
          ask: What kind of organisation wrote the paper?
          fields: [Organization name, Paper title]
          labels: [company, research institute, university]
        systematic_review_inclusion:
          ask: Does the paper belong in a review of reviews on what makes people give to charity?
          fields: [Title, Abstract, Journal]
          labels: [included, not included]
        tai_safety_research:
          ask: Is the work research on the safety of transformative AI?
          fields: [Title, Abstract Note, Publication Title, Item Type]
          labels: [TAI safety research, not TAI safety research]
        terms_of_service:
          ask: Could the clause be unfair to a consumer?
          fields: [Sentence]
          labels: [not potentially unfair, potentially unfair]
        tweet_eval_hate:
          ask: Is the tweet hateful towards immigrants or women?
          fields: [Tweet]
          labels: [hate speech, not hate speech]
        twitter_complaints:
          ask: Does the tweet complain?
          fields: [Tweet text]
          labels: [complaint, no complaint]
