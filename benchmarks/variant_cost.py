"""With fixed shots, running an item's variants must cost only the tokens that they do not share."""

import json
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from tokenizers import Tokenizer

import benchlock
from measuring import SAMPLES, measure, sample_folder

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ITEMS = 20
SPEC = {
    "scenarios": {
        "mmlu": {
            "source": {"hub": "cais/mmlu", "config": "econometrics", "split": "test"},
            "shots": {"count": 5, "source": {"hub": "cais/mmlu", "config": "econometrics", "split": "dev"}},
            "limit": ITEMS,
            "adaptation": "joint",
            "prompt": "Question: {{ question }}",
            "choices": "{{ choices }}",
            "answer_index": "{{ answer }}",
            "metrics": ["accuracy"],
        }
    }
}


def run(folder: Path, name: str, **overrides: object) -> tuple[dict[str, list[int]], dict[str, float]]:
    """Each instance's tokens, and the run's timings."""
    benchmark = benchlock.compile(folder / "spec.yaml", folder / name, overrides=overrides, mirror=SAMPLES)
    arguments = ["run", name, "--model", MODEL, "--dtype", "float32", "--out", f"{name}-run"]
    measure([sys.executable, "-m", "benchlock", *arguments], folder, BENCHLOCK_CACHE=str(folder / f"{name}-cache"))
    tokenizer = Tokenizer.from_pretrained(MODEL)
    tokens = {id: tokenizer.encode(text).ids for id, text in benchmark.instances().select("id", "prompt").iter_rows()}
    return tokens, json.loads((folder / f"{name}-run" / "timings.json").read_text())


def unshared_tokens(variant: list[int], original: list[int]) -> int:
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(variant, original, strict=False))
    return len(variant) - len(list(shared))


def main() -> None:
    sample_folder()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "spec.yaml").write_text(json.dumps(SPEC))
        originals, plain = run(folder, "plain")
        every, perturbed = run(folder, "perturbed", perturb=["mild_mix", "typos", "option_order"])
    variants = {id: tokens for id, tokens in every.items() if id not in originals}
    unshared = sum(unshared_tokens(ids, originals[id.partition("@")[0]]) for id, ids in variants.items())
    added, whole = perturbed["tokens"] - plain["tokens"], sum(map(len, variants.values()))
    seconds = perturbed["inference_seconds"] - plain["inference_seconds"]
    print(f"{len(variants)} variants hold {whole:,} tokens, {unshared:,} of them unshared, and add {added:,}")
    print(f"a token of theirs takes {seconds / added / (plain['inference_seconds'] / plain['tokens']):.2f}x an item's")
    sys.exit(0 if added <= unshared else 1)


if __name__ == "__main__":
    main()
