"""One tokenizer of each family, and text that is hard on them."""

import random
from functools import cache

from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

PUBLISHED = {
    "byte-level": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "unigram": "google-t5/t5-small",
    "wordpiece": "google-bert/bert-base-uncased",
}
# These are trained here. The first has no pre-tokenizer, so its tokens run across spaces and lines.
KINDS = [*PUBLISHED, "sentencepiece-bpe", "digit-groups"]
FRAGMENTS = [
    *("the", " the", " harbour", "wasn't", "a", "0", "12345", ".", "!", "...", " ", "  ", "\n", "\n\n", "\r\n", "\t"),
    *("今天", "下雨了", "。", "哈", "🙂", "👨‍👩‍👧", "é", "e\u0301", "\u00a0", "<|endoftext|>", "[MASK]", "</s>"),
]
_WORDS = "the a old harbour keeper wasn't counting 1984 boats, and lanterns 今天下雨了。 naïve 🙂 slowly".split()  # noqa: SIM905


def prose(seed, words):
    """Sentences and paragraphs that do not repeat."""
    rng = random.Random(seed)
    return "".join(rng.choice(_WORDS) + rng.choice([" "] * 12 + [". Then ", ".\n\nNow "]) for _ in range(words)).strip()


def tokenizer_files(folder):
    files = {kind: hf_hub_download(name, "tokenizer.json") for kind, name in PUBLISHED.items()}
    corpus = [prose(seed, 60) for seed in range(50)] + [fragment * 9 for fragment in FRAGMENTS]
    unsplit, grouped = Tokenizer(models.BPE(byte_fallback=True)), Tokenizer(models.BPE())
    unsplit.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    words = Regex(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+")
    grouped.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(words, "isolated"), pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    for kind, tokenizer, keys in (
        ("sentencepiece-bpe", unsplit, {"special_tokens": [f"<0x{byte:02X}>" for byte in range(256)]}),
        ("digit-groups", grouped, {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}),
    ):
        tokenizer.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=600, show_progress=False, **keys))
        files[kind] = str(folder / f"{kind}.json")
        tokenizer.save(files[kind])
    return files


@cache
def loaded(file):
    tokenizer = Tokenizer.from_file(file)
    tokenizer.no_truncation()
    return tokenizer


def recount(file, text):
    return len(loaded(file).encode(text, add_special_tokens=False))
