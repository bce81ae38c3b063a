# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-summaries
description: HELM's two news summarisation scenarios
license: Apache-2.0 (CNN/DM), MIT (XSum); the articles remain their publishers'
extends: _base.yaml
scenarios:
  cnn_dailymail:
    extends: _summary
    source_status: real
    source: {hub: abisee/cnn_dailymail, config: 3.0.0, split: test}
    shots:
      source: {hub: abisee/cnn_dailymail, config: 3.0.0, split: validation}
      where: "{{ 50 <= article.split() | length <= 150 }}"
    vars: {document: "{{ article }}", summary: "{{ highlights }}"}
    prompt: "{{ shown }}\nGive the main points of that article in three sentences."
    generate: {max_tokens: 128}

  xsum:
    extends: _summary
    source_status: layout
    source: {hub: EdinburghNLP/xsum, split: test}
    where: "{{ document | trim | length > 0 }}"
    shots:
      source: {hub: EdinburghNLP/xsum, split: validation}
      where: "{{ 50 <= document.split() | length <= 150 }}"
    prompt: "{{ shown }}\nGive the main point of that article in one sentence."
    generate: {max_tokens: 64}
