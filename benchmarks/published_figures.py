"""GPT-2 in float32 on all of PIQA and LAMBADA, against the figures published with lm-evaluation-harness."""

import math
import os
import sys
import tempfile
from pathlib import Path

import benchlock

SAMPLES = Path(__file__).parents[1] / "tests" / "samples.yaml"
PUBLISHED = {
    "piqa": {"accuracy": 0.6289, "accuracy_norm": 0.6251},
    "lambada": {"accuracy": 0.3256, "perplexity": 40.0554},
}
# Half of a published accuracy's last digit; for a perplexity, what float32 leaves open in the mean loss.
TOLERANCE = 5e-5


def main() -> None:
    matches = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BENCHLOCK_CACHE"] = scratch
        for name, figures in PUBLISHED.items():
            run = benchlock.run(name, "openai-community/gpt2", Path(scratch, name), dtype="float32", mirror=SAMPLES)
            for metric, value in run.scores().select("metric", "value").iter_rows():
                matches.append(math.isclose(value, figures[metric], rel_tol=TOLERANCE, abs_tol=TOLERANCE))
                print(f"{name} {metric}: {value:.6f}, published {figures[metric]}", flush=True)
    sys.exit(0 if all(matches) else 1)


if __name__ == "__main__":
    main()
