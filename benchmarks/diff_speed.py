"""Diffing two versions of 100,000 instances must take less time than compiling one, and under 1 GB."""

import json
import random
import sys
import tempfile
from pathlib import Path

from measuring import measure

INSTANCES = 100_000
MEMORY_LIMIT = 10**9
SPEC = """\
scenarios:
  quiz:
    source: {file: rows.jsonl}
    instruction: "Choose the right option.\\n\\n"
    prompt: |-
      Q: {{ question }}
      {% for choice in choices %}{{ "ABCD"[loop.index0] }}. {{ choice }}
      {% endfor %}Answer:
    choices: [A, B, C, D]
    answer_index: "{{ answer }}"
    shots: {count: SHOTS, pick: first}
    metrics: [accuracy]
"""
# Each touches every prompt, which is the most work for a diff.
EDITS = {
    "one word": lambda spec: spec.replace("Q: ", "Question: "),
    "both ends": lambda spec: spec.replace("Q: ", "Question: ").replace("Answer:", "Letter:"),
    "another text in each": lambda spec: spec.replace("Q: ", "Q ({{ choices[0] }}): "),
}


def write_rows(path: Path) -> None:
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=draw.randint(2, 9))) for _ in range(20_000)]
    with path.open("w") as stream:
        for _ in range(INSTANCES):
            question, *choices = (" ".join(draw.choices(words, k=count)) for count in (25, 4, 4, 4, 4))
            stream.write(json.dumps({"question": question, "choices": choices, "answer": draw.randrange(4)}) + "\n")


def main() -> None:
    passed = True
    benchlock = [sys.executable, "-m", "benchlock"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_rows(folder / "rows.jsonl")
        for shots in (0, 5):
            spec = SPEC.replace("SHOTS", str(shots))
            (folder / "spec.yaml").write_text(spec)
            compiling = measure([*benchlock, "compile", "spec.yaml", "--out", "old"], folder)
            print(f"{shots} shots: compile {compiling}", flush=True)
            for name, edit in EDITS.items():
                (folder / "spec.yaml").write_text(edit(spec))
                measure([*benchlock, "compile", "spec.yaml", "--out", "new"], folder)
                diffing = measure([*benchlock, "diff", "old", "new"], folder, expected_status=1)
                print(f"  {name}: diff {diffing}, {diffing.seconds / compiling.seconds:.2f}x the time", flush=True)
                passed &= diffing.seconds < compiling.seconds and diffing.peak_bytes < MEMORY_LIMIT
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
