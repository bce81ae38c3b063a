"""On 50,000 instances a run, `compare` and `explain` must each take less time than scoring the two runs took,
and a leaderboard of ten runs less than scoring those."""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import measure

INSTANCES = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
RUNS = 10
LABELS = ("red", "green", "dark blue", "light blue")
PARTS = 5
SPEC = f"""\
scenarios:
  quiz:
    matrix: {{part: {list(range(PARTS))}}}
    source: {{file: rows.jsonl}}
    where: "{{{{ number % {PARTS} == part }}}}"
    id: "{{{{ number }}}}"
    group: "{{{{ number // {PARTS * 2} }}}}-{{{{ part }}}}"
    prompt: "Question {{{{ number }}}}:"
    answer: "{{{{ label }}}}"
    generate: {{max_tokens: 4}}
    metrics: [exact_match, token_f1, classification_f1]
aggregates:
  overall: {{mean: [quiz.exact_match, quiz.token_f1, quiz.classification_f1]}}
"""


def write_lines(path: Path, rows: list[dict[str, object]]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    draw, benchlock = random.Random(0), [sys.executable, "-m", "benchlock"]
    gold = draw.choices(LABELS, k=INSTANCES)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def freeze(labels: list[str]) -> None:
            write_lines(folder / "rows.jsonl", [{"number": n, "label": label} for n, label in enumerate(labels)])
            measure([*benchlock, "compile", "spec.yaml", "--out", "frozen"], folder)

        def run(name: str, skill: float) -> None:
            texts = (label if draw.random() < skill else draw.choice(LABELS) for label in gold)
            lines = [{"id": f"quiz/part={n % PARTS}/{n}", "text": text} for n, text in enumerate(texts)]
            write_lines(folder / f"{name}.jsonl", lines)
            measure(
                [*benchlock, "run", "frozen", "--engine", "replay", "--model", f"{name}.jsonl", "--out", name], folder
            )

        (folder / "spec.yaml").write_text(SPEC)
        freeze(gold)
        names = [f"run{number}" for number in range(RUNS)]
        run(names[0], 0.5)
        run(names[1], 0.505)
        for number in range(2, RUNS):  # a copy takes as long to rank as another run would
            shutil.copytree(folder / names[number % 2], folder / names[number])
        freeze([label if draw.random() < 0.98 else draw.choice(LABELS) for label in gold])
        run("corrected", 0.5)
        scoring = measure([*benchlock, "score", names[0]], folder)
        print(f"score, one run: {scoring}", flush=True)
        passed = True
        for command, *runs in (("compare", *names[:2]), ("explain", names[0], "corrected"), ("leaderboard", *names)):
            taken = measure([*benchlock, command, *runs], folder)
            ratio = taken.seconds / (scoring.seconds * len(runs))
            print(f"{command}, {len(runs)} runs: {taken}, {ratio:.2f}x the time of scoring them", flush=True)
            passed &= ratio < 1
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
