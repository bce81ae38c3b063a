hub:
  nyu-mll/glue: glue/{config}/{split}.jsonl
  aps/super_glue: super_glue/{config}/{split}.jsonl
  aps/super_glue:wsc.fixed: super_glue/wsc/{split}.jsonl
  facebook/xnli: xnli/{config}/{split}.jsonl
  google/xquad: xquad/{config}/{split}.jsonl
  google/xtreme: xtreme/{config}/{split}.jsonl
  clue/clue: clue/{config}/{split}.jsonl
  ceval/ceval-exam: ceval-exam/{config}/{split}.jsonl
urls:
  # Subsets of the files, so they stand in unchecked.
  https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/#bbh/: bbh/bbh
  https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/#cot-prompts/: bbh/cot-prompts
