# yaml-language-server: $schema=../../docs/spec.schema.json
name: helm-wikitext
description: Language modelling of whole Wikipedia articles (Merity et al. 2016)
license: CC BY-SA 3.0
scenarios:
  wikitext:
    source_status: real
    source: {hub: EleutherAI/wikitext_document_level, config: wikitext-2-raw-v1, split: test}
    # The set is stored tokenized. This mends its numbers, and the spaces before punctuation.
    text: >-
      {{ page | regex_replace(' @([-,.])@ ', '\\1') | regex_replace(" ([,.;:!?)\\]]|'s)(?=\\s)", '\\1')
         | regex_replace('([(\\[]) ', '\\1') | regex_replace(' ?\n ?', '\n') | trim }}
    metrics: [bits_per_byte, perplexity]
