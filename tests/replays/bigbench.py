"""BIG-bench's vectors, each as a task.json that is imported, compiled and scored."""

import json
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import benchlock
from benchlock import import_bigbench


@contextmanager
def _compiled(examples, *metrics, **keys):
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        folder = Path(scratch)
        task = {"name": "t", "preferred_score": metrics[0], "metrics": metrics, "examples": examples, **keys}
        (folder / "task.json").write_text(json.dumps(task))
        yield benchlock.compile(import_bigbench(folder, folder / "spec.yaml").path, folder / "frozen")


def _run(benchmark, answers):
    lines = [{"id": name, **answer} for name, answer in zip(benchmark.instances()["id"], answers, strict=True)]
    replay = benchmark.path.with_name("answers.jsonl")
    replay.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return benchlock.run(benchmark, replay, benchmark.path.with_name("run"), engine="replay", progress=False)


def _values(run):
    return {(row["scenario"] or "", row["metric"]): row["value"] for row in run.scores().to_dicts()}


def _grade(vector):
    given = vector["args"]["examples"]
    credits = [dict(zip(example["choices"], example["scores"], strict=True)) for example in given]
    examples = [{"input": str(number), "target_scores": scores} for number, scores in enumerate(credits)]
    with _compiled(examples, "multiple_choice_grade") as benchmark:
        values = _values(_run(benchmark, [{"logprobs": example["log_probs"]} for example in given]))
        # Equally likely choices share the credit, which is what a guess earns.
        guessed = _values(_run(benchmark, [{"logprobs": [-1] * len(example["choices"])} for example in given]))
    return {
        "grade": values["t", "multiple_choice_grade"],
        "low_score": guessed["t", "multiple_choice_grade"],
        "normalized": values["", "normalized"],
        "brier": values["t", "brier"],
    }


def _postprocess(vector):
    with _compiled([{"input": "?", "target": "x"}], "exact_str_match", **vector["args"]) as benchmark:
        return _run(benchmark, [{"text": vector["prediction"]}]).item_scores()["answer"][0] or ""


def _match(vector):
    example = {"input": "?", "target": vector["references"]}
    with _compiled([example], *vector["expected"], stop_string="") as benchmark:
        values = _values(_run(benchmark, [{"text": vector["prediction"]}]))
    return {name: values["t", name] for name in vector["expected"]}


def _prompt(vector):
    keys = {key: value for key, value in vector["args"].items() if key not in ("example", "seed")}
    with _compiled([vector["args"]["example"]], "multiple_choice_grade", **keys) as benchmark:
        return benchmark.instances()["prompt"][0]


REPLAYS = {
    ("bigbench", "multiple_choice_grade"): _grade,
    ("bigbench", "postprocess"): _postprocess,
    ("bigbench", "str_match"): _match,
    ("bigbench", "prompt"): _prompt,
}
