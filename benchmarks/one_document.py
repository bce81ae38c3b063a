"""Twenty questions on one 6K document, in benchlock and in lm-evaluation-harness: whole processes, cold caches.

Run it with `make benchmark` on an idle machine. It exits 1 if the target is missed or the answers differ.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import benchlock
from against_harness import MODEL, agreement, run_harness
from measuring import measure, sample_folder

TARGET = 8
QUESTIONS = 20
MAX_TOKENS = 16


def prepare(folder: Path, tokens: int) -> None:
    """The document is cut once, and both tools get the same rows."""
    source = {"file": str(sample_folder() / "narrativeqa/test.parquet")}
    asking = {"generate": {"max_tokens": MAX_TOKENS, "stop": "\n"}, "metrics": ["substring_match"]}
    cutting = asking | {
        "source": source,
        "where": "{{ 'Age of Innocence' in document.summary.title }}",
        "limit": QUESTIONS,
        "vars": {"story": "{{ document.text }}"},
        "prompt": "{{ story }}",
        "answer": "{{ answers[0].text }}",
        "reference": {"question": "{{ question.text }}"},
        "length": {"tokens": tokens, "tokenizer": MODEL, "fill": "story"},
        "ignore": ["identical-prompts"],
    }
    (folder / "cut.yaml").write_text(json.dumps({"scenarios": {"cut": cutting}}))
    cut = benchlock.compile(folder / "cut.yaml", folder / "cut")
    rows = cut.instances().join(cut.references(), on="id", maintain_order="left").select("prompt", "fields", "gold")
    lines = (
        json.dumps({"story": story, "answer": gold[0], **json.loads(fields)}) for story, fields, gold in rows.rows()
    )
    (folder / "rows.jsonl").write_text("\n".join(lines))
    prompt = "{{ story }}\n\nQuestion: {{ question }}\nAnswer:"
    scenario = asking | {"source": {"file": "rows.jsonl"}, "prompt": prompt, "answer": "{{ answer }}"}
    (folder / "spec.yaml").write_text(json.dumps({"scenarios": {"document": scenario}}))
    task = {
        "task": "side_by_side",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "rows.jsonl")}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": prompt,
        "doc_to_target": "{{ answer }}",
        "generation_kwargs": {"until": ["\n"], "max_gen_toks": MAX_TOKENS, "do_sample": False},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "tasks").mkdir()
    (folder / "tasks" / "task.yaml").write_text(json.dumps(task))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=6 * 1024, help="the document's length")
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1, 2], help="to try for the harness")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder, arguments.tokens)
        command = ["benchlock", "run", "spec.yaml", "--model", MODEL, "--dtype", "float32", "--device", "cpu"]
        ours = measure([sys.executable, "-m", *command, "--out", "run"], folder, BENCHLOCK_CACHE=str(folder / "cache"))
        print(f"one document: benchlock {ours}", flush=True)
        theirs = {}
        for size in arguments.batch_sizes:
            theirs[size] = run_harness(size, folder)
            print(f"one document: harness at batch size {size} {theirs[size]}", flush=True)
        best = min(theirs, key=lambda size: theirs[size].seconds)
        verdict, agrees = agreement(folder, best)
    speed = theirs[best].seconds / ours.seconds
    print(f"one document: {speed:.2f}x faster (target {TARGET}x); {verdict}")
    sys.exit(0 if agrees and speed >= TARGET else 1)


if __name__ == "__main__":
    main()
