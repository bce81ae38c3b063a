# The mirror through which tests and benchmarks read samples of the real data, where those are present.
root: ../../shared/data
hub:
  cais/mmlu: mmlu/{config}/{split}.jsonl
  Rowan/hellaswag: hellaswag/{split}.jsonl
  baber/piqa: piqa/{split}.jsonl
  openai/gsm8k: gsm8k/{config}/{split}.jsonl
  EleutherAI/lambada_openai: lambada_openai/{split}.jsonl
