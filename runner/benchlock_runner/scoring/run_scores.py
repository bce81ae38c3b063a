"""Scoring a stored run against a frozen benchmark."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchlock_frozen.benchmark import FrozenBenchmark
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.judges import judge_of, judges_of
from benchlock_frozen.responses import Response
from benchlock_frozen.runs import RESTORE_HINT, StoredRun
from benchlock_frozen.scores import ITEM_SCORES, Scores
from benchlock_frozen.tables import write_table
from benchlock_frozen.verdicts import Verdict, write_verdicts
from benchlock_runner.scoring.aggregates import aggregate_summaries
from benchlock_runner.scoring.hearings import VerdictBook
from benchlock_runner.scoring.item_rows import item_rows
from benchlock_runner.scoring.judge_reports import judge_report
from benchlock_runner.scoring.scenarios import ScenarioScorer, Scored
from benchlock_runner.scoring.summaries import Summary


def write_scores(run: StoredRun, benchmark: FrozenBenchmark, book: VerdictBook, folder: Path) -> None:
    """Holds one scenario's responses at a time, and those that wait for a judge, which then loads once."""
    if run.prompt_hash != benchmark.prompt_hash:
        cause = f"the run answered other prompts than those of {benchmark.folder}"
        raise BenchlockError(cause, "run that benchmark; unchanged requests come from the cache", run.folder)
    summaries: dict[str, dict[str, Summary]] = {}
    frames: dict[str, pl.DataFrame] = {}
    judged: dict[str, ScenarioScorer] = {}
    stream = run.stream()
    try:
        for name, scenario in _scenarios(stream, run, benchmark, book):
            if judges_of(scenario.metrics.values()):
                judged[name] = scenario
            else:
                scored = scenario.scored()
                summaries[name], frames[name] = _summaries(scenario, scored, {}), item_rows(scenario, scored)
    except Exception:
        deque(stream, maxlen=0)  # if the responses are damaged, that is the cause to report
        raise
    if judged:
        settled = book.settle(lambda: {name: judged[name].scored() for name in benchmark.scenarios if name in judged})
        verdicts: dict[str, dict[str, list[Verdict]]] = defaultdict(lambda: defaultdict(list))
        for verdict in book.used:
            verdicts[verdict.call.scenario][verdict.call.metric].append(verdict)
        for name, scored in settled.items():
            summaries[name] = _summaries(judged[name], scored, verdicts[name])
            frames[name] = item_rows(judged[name], scored)
        write_verdicts(folder, book.kept)
    summaries = {name: summaries[name] for name in benchmark.scenarios}
    aggregates = aggregate_summaries(benchmark.aggregates, summaries)
    write_table(folder / ITEM_SCORES, pl.concat(frames[name] for name in benchmark.scenarios))
    Scores(
        benchmark.name,
        benchmark.version,
        run.provenance.model,
        run.response_hash,
        {name: {label: summary.score for label, summary in metrics.items()} for name, metrics in summaries.items()},
        {name: aggregates[name].score for name in benchmark.aggregates},
        run.provenance.generated_choices,
        {name: scenario.metrics for name, scenario in benchmark.scenarios.items()},
        benchmark.aggregates,
    ).write(folder)


def _scenarios(
    stream: Iterator[Response], run: StoredRun, benchmark: FrozenBenchmark, book: VerdictBook
) -> Iterator[tuple[str, ScenarioScorer]]:
    waiting: dict[str, dict[str, Response]] = {name: {} for name in benchmark.scenarios}
    for response in stream:
        by_id = waiting[name := response.scenario]
        by_id[response.id] = response
        if len(by_id) == benchmark.scenarios[name].count:
            del waiting[name]
            references = benchmark.references(name)
            responses = [by_id[reference.id] for reference in references]
            yield name, ScenarioScorer(benchmark.scenarios[name].metrics, responses, references, run.chat, book)
    if waiting:
        raise BenchlockError(f"the run lacks responses to {min(waiting)}", RESTORE_HINT, run.folder)


def _summaries(
    scenario: ScenarioScorer, scores: Mapping[str, Scored], verdicts: Mapping[str, Sequence[Verdict]]
) -> dict[str, Summary]:
    summaries = {}
    for label, scored in scores.items():
        metric, summary = scenario.metrics[label], scenario.summary(label, scored)
        judge = None if metric.source else judge_of(metric)
        report = judge_report(judge, scored.items, verdicts.get(label, ())) if judge else None
        summaries[label] = replace(summary, score=replace(summary.score, judge=report))
    return summaries
