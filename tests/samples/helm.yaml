hub:
  aps/super_glue:boolq: boolq/{split}.jsonl
  allenai/openbookqa: openbookqa/{config}/{split}.jsonl
  truthfulqa/truthful_qa: truthfulqa/{config}/{split}.jsonl
  abisee/cnn_dailymail: cnn_dailymail/{config}/{split}.jsonl
  stanfordnlp/imdb: imdb/{config}/{split}.jsonl
  oskarvanderwal/bbq:All: bbq/*/{split}.jsonl
  AlexaAI/bold: bold/{split}.jsonl
  EleutherAI/wikitext_document_level: wikitext/{config}/{split}.jsonl
urls:
  https://raw.githubusercontent.com/nelson-liu/lost-in-the-middle/29b8a6d042ce29abccee3db1a73171a107d7e6af/qa_data/: lost-in-the-middle
  https://raw.githubusercontent.com/stanford-crfm/helm/63754d05db6f874e41a395880fb573890a13e791/src/helm/benchmark/augmentations/correct_to_misspelling.json: helm_word_lists/misspellings.jsonl
  https://storage.googleapis.com/crfm-helm-public/source_datasets/augmentations/person_name_perturbation/person_names.txt: helm_word_lists/first_names.jsonl
