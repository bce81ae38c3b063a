"""Small files in the layout of BIG-bench Lite's tasks."""

import json

from benchlock_compiler.library import find_spec
from benchlock_compiler.spec.loader import load_spec

ADDRESS = "https://raw.githubusercontent.com/google/BIG-bench/main/bigbench/benchmark_tasks/"


def task(preferred, **keys):
    """Three examples. Where there are choices, `yes` earns full credit and `maybe` half."""
    scores = {"yes": 1, "no": 0, "maybe": 0.5}
    answer = {"target_scores": scores} if preferred == "multiple_choice_grade" else {"target": "3.5 cats"}
    examples = [{"input": f"Question {number}?", **answer} for number in range(3)]
    metrics = ["rouge" if preferred == "rougeLsum" else preferred]
    labels = {"canary": "a canary", "name": "toy", "description": "A toy.", "keywords": []}
    return {**labels, "preferred_score": preferred, "metrics": metrics, "examples": examples, **keys}


def write_lite(folder):
    """Returns the mirror's `urls`."""
    for scenario in load_spec(find_spec("bigbench/lite"), {}, []).scenarios:
        path = folder / scenario.source.url.removeprefix(ADDRESS)
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(task(next(iter(scenario.metrics)))))
    return {ADDRESS: str(folder)}
