"""Log-likelihoods on transformers against their limit: the prefix tree's nodes at the model's plain prefill rate.

The plain rate is the best of several shapes of transformers' own forward pass, with logits for the last token alone.
The two take turns and each one's best round counts, since a shared machine only ever adds time.
Start-up is left out. Run it with `make benchmark` on an idle machine. It exits 1 if the target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from against_harness import MODEL, WORKLOADS, fetch_model, prepare, run_benchlock, shortened
from benchlock_runner.execution.engines.transformers.hardware import tune_torch

TARGET = 1.15
SHAPES = ((1, 512), (4, 128))  # sequences, and tokens in each
SECONDS_PER_SHAPE = 3
ROUNDS = 3


def plain_rate(dtype: str) -> float:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).eval()
    rates = []
    with torch.inference_mode():
        model(torch.ones(1, 8, dtype=torch.long))
        for shape in SHAPES:
            tokens, times = torch.randint(model.config.vocab_size, shape), []
            while sum(times) < SECONDS_PER_SHAPE:
                started = time.perf_counter()
                model(tokens, logits_to_keep=1, use_cache=False)
                times.append(time.perf_counter() - started)
            rates.append(tokens.numel() / median(times))
    return max(rates)


def tree_rate(name: str, items: int, dtype: str) -> tuple[int, float]:
    workload = shortened(WORKLOADS[name], items)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(workload, folder)
        run_benchlock(folder, *workload.arguments, dtype=dtype)
        timings = json.loads((folder / "run" / "timings.json").read_text())
    return timings["tokens"], timings["tokens"] / timings["inference_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--workload", choices=["mmlu", "hellaswag", "choices", "unshared"], default="mmlu")
    parser.add_argument("--items", type=int, default=50)
    arguments = parser.parse_args()
    fetch_model()
    tune_torch()  # the plain pass gets the settings that the engine gives itself
    ratios = []
    for dtype in arguments.dtypes:
        rounds = [(plain_rate(dtype), tree_rate(arguments.workload, arguments.items, dtype)) for _ in range(ROUNDS)]
        plain, (nodes, ours) = map(max, zip(*rounds, strict=True))
        ratios.append(plain / ours)
        print(
            f"{dtype}: {nodes:,} nodes at {ours:,.0f} a second, and plain prefill at {plain:,.0f}: "
            f"{ratios[-1]:.2f}x the limit (target {TARGET}x)",
            flush=True,
        )
    sys.exit(0 if max(ratios) <= TARGET else 1)


if __name__ == "__main__":
    main()
