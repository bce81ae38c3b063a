"""Compiling a million short instances: within 3x of a bare loop, under 1 GB, and at most 12x the time of 100,000."""

import json
import sys
import tempfile
from pathlib import Path

from measuring import Measurement, measure

INSTANCES = 1_000_000
SPEC = """\
scenarios:
  sums:
    source: {file: rows.jsonl}
    prompt: "Q: {{ question }}\\nA:"
    answer: "{{ answer }}"
    generate: {max_tokens: 8}
    metrics: [exact_match]
"""
BARE_LOOP = """
import json, jinja2, polars
prompt, answer = jinja2.Template("Q: {{ question }}\\nA:"), jinja2.Template("{{ answer }}")
rows = [(prompt.render(row), answer.render(row)) for row in map(json.loads, open("rows.jsonl"))]
polars.DataFrame(rows, ["prompt", "answer"], orient="row").write_parquet("bare.parquet")
"""


def compiled(folder: Path, count: int) -> Measurement:
    with (folder / "rows.jsonl").open("w") as stream:
        for number in range(count):
            row = {"question": f"What is {number} plus {number % 997}?", "answer": str(number + number % 997)}
            stream.write(json.dumps(row) + "\n")
    return measure([sys.executable, "-m", "benchlock", "compile", "spec.yaml", "--out", "frozen"], folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "spec.yaml").write_text(SPEC)
        tenth, whole = compiled(folder, INSTANCES // 10), compiled(folder, INSTANCES)
        bare = measure([sys.executable, "-c", BARE_LOOP], folder)
    against_bare, growth = whole.seconds / bare.seconds, whole.seconds / tenth.seconds
    print(f"{INSTANCES:,} instances: {whole}; a tenth: {tenth}; the bare loop: {bare}")
    print(f"{against_bare:.1f}x the bare loop (target 3), {growth:.1f}x the tenth (target 12)")
    sys.exit(0 if against_bare <= 3 and growth <= 12 and whole.peak_bytes < 10**9 else 1)


if __name__ == "__main__":
    main()
