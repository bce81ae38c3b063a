"""`list` and `check` must be 10x faster than the harness's `ls tasks` and `validate`, and `--help` no slower."""

import sys
import tempfile
from pathlib import Path

from measuring import measure

REPEATS = 3
# Our arguments, the harness's, and how many times faster ours must be.
RACES = [
    (["list"], ["ls", "tasks"], 10),
    (["check", "spec.yaml"], ["validate", "--tasks", "piqa"], 10),
    (["--help"], ["--help"], 1),
]
SPEC = """\
scenarios:
  sums:
    source: {generator: integers, count: 100, options: {a: [1000, 4000], b: [1000, 4000]}}
    prompt: "{{ a }} + {{ b }} ="
    answer: "{{ a + b }}"
    generate: {max_tokens: 8}
    metrics: [number_match]
"""


def main() -> None:
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "spec.yaml").write_text(SPEC)

        def seconds(program: str, arguments: list[str]) -> float:
            return min(measure([sys.executable, "-m", program, *arguments], folder).seconds for _ in range(REPEATS))

        for own, peer, target in RACES:
            ours, theirs = seconds("benchlock", own), seconds("lm_eval", peer)
            print(f"{own[0]}: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}x (target {target})", flush=True)
            passed &= theirs / ours >= target
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
