"""Scoring a stored run against a frozen benchmark."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from pathlib import Path

from benchlock_frozen.benchmark import FrozenBenchmark
from benchlock_frozen.catalogue import CATALOGUE, Aggregate
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.runs import StoredRun
from benchlock_frozen.scores import ITEM_SCHEMA, ITEM_SCORES, Scores
from benchlock_frozen.tables import frame_of, write_table
from benchlock_runner.scoring.items import ItemScore, ItemScorer
from benchlock_runner.scoring.summaries import Summary, average, summarize


def write_scores(run: StoredRun, benchmark: FrozenBenchmark, folder: Path) -> None:
    if run.prompt_hash != benchmark.prompt_hash:
        cause = f"the run answered other prompts than those of {benchmark.folder}"
        raise BenchlockError(cause, "run that benchmark; unchanged requests come from the cache", run.folder)
    by_id = {(response.scenario, response.id): response for response in run.responses()}
    summaries: dict[str, dict[str, Summary]] = {}
    rows = []
    for name, scenario in benchmark.scenarios.items():
        references = benchmark.references(name)
        responses = [by_id[name, reference.id] for reference in references]
        summaries[name] = {}
        for label, metric in scenario.metrics.items():
            items = list(map(ItemScorer(metric), responses, references))
            summaries[name][label] = summarize(items, responses, CATALOGUE[metric.name].is_share)
            rows += [_item_row(item, label) for item in items]
    aggregates = _aggregates(benchmark.aggregates, summaries)
    write_table(folder / ITEM_SCORES, frame_of(rows, ITEM_SCHEMA))
    Scores(
        benchmark.name,
        benchmark.version,
        run.provenance.model,
        run.response_hash,
        {name: {label: summary.score for label, summary in metrics.items()} for name, metrics in summaries.items()},
        {name: aggregates[name].score for name in benchmark.aggregates},
        run.provenance.generated_choices,
    ).write(folder)


def _item_row(item: ItemScore, metric: str) -> dict[str, object]:
    reference = item.reference
    return {
        "id": reference.id,
        "scenario": reference.scenario,
        "metric": metric,
        "group": reference.group,
        "status": item.outcome,
        "value": item.value if item.is_answered else None,
        "weight": float(item.weight),
        "answer": item.read,
        "gold": reference.gold,
    }


def _aggregates(
    aggregates: Mapping[str, Aggregate], scenarios: Mapping[str, Mapping[str, Summary]]
) -> dict[str, Summary]:
    done: dict[str, Summary] = {}
    for name in TopologicalSorter(
        {name: aggregate.aggregates for name, aggregate in aggregates.items()}
    ).static_order():
        aggregate = aggregates[name]
        members = [scenarios[scenario][metric] for scenario, metric in aggregate.scores]
        done[name] = average([*members, *(done[other] for other in aggregate.aggregates)], aggregate.weight == "size")
    return done
