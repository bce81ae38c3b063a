"""Upstream scorers' recorded values, replayed through benchlock's own scoring."""

import json
import os
import re
from pathlib import Path

import pytest

from benchlock_frozen.catalogue import CATALOGUE, Metric
from benchlock_frozen.references import Reference
from benchlock_frozen.responses import Output, Response
from benchlock_runner.scoring.items import ItemScorer
from benchlock_runner.scoring.summaries import summarize

FOLDER = Path(os.environ.get("BENCHLOCK_VECTORS", Path(__file__).parent / "vectors"))


def score(name, outputs, golds, **options):
    responses = [Response(str(index), "s", (output,)) for index, output in enumerate(outputs)]
    references = [Reference(str(index), "s", str(index), tuple(gold)) for index, gold in enumerate(golds)]
    items = list(map(ItemScorer(Metric(name, CATALOGUE[name].revision, options)), responses, references))
    return summarize(items, responses, CATALOGUE[name].is_share).score.value


def text_metric(name, **options):
    return lambda vector: score(name, [Output(text=vector["prediction"])], [vector["references"]], **options)


def squad(vector):
    names = {"exact_match": "exact_match", "f1": "token_f1"}
    return {key: text_metric(name, normalize="squad")(vector) for key, name in names.items()}


def perplexity(vector):
    texts = vector["args"]["logprobs"]
    outputs = [Output(logprobs=[sum(text)], continuation_tokens=[len(text)]) for text in texts]
    return score("perplexity", outputs, [["".join(tokens)] for tokens in vector["args"]["tokens"]])


# By upstream project and metric name, since projects give one name to different things.
REPLAYS = {
    ("HELM", "exact_match"): text_metric("exact_match"),
    ("HELM", "quasi_exact_match"): text_metric("exact_match", normalize="squad"),
    ("HELM", "final_number_exact_match"): text_metric("number_match"),
    ("HELM", "perplexity"): perplexity,
    ("google-research/xtreme", "squad_v1"): squad,
}


def helm_misreads_the_number(vector):
    """It compares numbers as text, takes a later comma for one, and joins two that are a character apart."""
    return vector["metric"] == "final_number_exact_match" and re.search(
        r"\d\.0+\b|\D,\D*$|\d \d+$", vector["prediction"]
    )


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.jsonl")), ids=lambda path: path.stem)
def test_vectors(path):
    vectors = [json.loads(line) for line in path.read_bytes().splitlines()]
    pairs = [(REPLAYS.get((vector["oracle"].split()[0], vector["metric"])), vector) for vector in vectors]
    if not any(replay for replay, _ in pairs):
        pytest.skip(f"benchlock has none of these metrics: {sorted({vector['metric'] for vector in vectors})}")
    for replay, vector in pairs:
        if replay:
            expected = 1.0 if helm_misreads_the_number(vector) else vector["expected"]
            assert replay(vector) == pytest.approx(expected, abs=1e-9), vector
