"""Scoring a stored run against a frozen benchmark."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from benchlock_frozen.benchmark import FrozenBenchmark
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.judges import judge_of
from benchlock_frozen.runs import StoredRun
from benchlock_frozen.scores import ITEM_SCHEMA, ITEM_SCORES, Scores
from benchlock_frozen.tables import frame_of, write_table
from benchlock_frozen.verdicts import write_verdicts
from benchlock_runner.scoring.aggregates import aggregate_summaries
from benchlock_runner.scoring.hearings import VerdictBook
from benchlock_runner.scoring.items import ItemScore, ItemScorer
from benchlock_runner.scoring.judge_reports import judge_report
from benchlock_runner.scoring.summaries import Summary, summarize


def write_scores(run: StoredRun, benchmark: FrozenBenchmark, book: VerdictBook, folder: Path) -> None:
    if run.prompt_hash != benchmark.prompt_hash:
        cause = f"the run answered other prompts than those of {benchmark.folder}"
        raise BenchlockError(cause, "run that benchmark; unchanged requests come from the cache", run.folder)
    by_id = {(response.scenario, response.id): response for response in run.responses()}
    references = {name: benchmark.references(name) for name in benchmark.scenarios}
    responses = {name: [by_id[name, entry.id] for entry in references[name]] for name in references}
    metrics = {(name, label): metric for name, s in benchmark.scenarios.items() for label, metric in s.metrics.items()}
    judges = {key: judge for key, metric in metrics.items() if (judge := judge_of(metric))}

    def scored(keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], list[ItemScore]]:
        scorers = {key: ItemScorer(metrics[key], run.chat, book, key[1]) for key in keys}
        return {key: list(map(scorer, responses[key[0]], references[key[0]])) for key, scorer in scorers.items()}

    # What costs nothing comes first, in case it fails.
    items = scored(key for key in metrics if key not in judges) | book.settle(lambda: scored(judges))
    verdicts = defaultdict(list)
    for verdict in book.used:
        verdicts[verdict.call.scenario, verdict.call.metric].append(verdict)
    summaries: dict[str, dict[str, Summary]] = defaultdict(dict)
    for key, metric in metrics.items():
        name, label = key
        summary = summarize(items[key], responses[name], metric)
        report = judge_report(judges[key], items[key], verdicts[key]) if key in judges else None
        summaries[name][label] = replace(summary, score=replace(summary.score, judge=report))
    rows = (_item_row(item, label) for name, label in metrics for item in items[name, label])
    if judges:
        write_verdicts(folder, book.used)
    aggregates = aggregate_summaries(benchmark.aggregates, summaries)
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
