"""`scores.json`, with each score and its counts, and `scores.parquet`, with each item's part in it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from benchlock_frozen.catalogue import SHARE, Range
from benchlock_frozen.documents import read_document, write_document
from benchlock_frozen.hashing import present

SCORES = "scores.json"
ITEM_SCORES = "scores.parquet"
VERDICTS = "verdicts.parquet"
RESTORE_HINT = "score the run with `benchlock score`"
ITEM_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "scenario": pl.String(),
        "metric": pl.String(),
        "group": pl.String(),
        "status": pl.String(),
        "value": pl.Float64(),
        "weight": pl.Float64(),
        "answer": pl.String(),
        "gold": pl.List(pl.String()),
    }
)


@dataclass(frozen=True)
class Counts:
    """Items, all of which are in `n`."""

    n: int = 0
    failed: int = 0
    refused: int = 0  # declined or filtered by a provider
    skipped: int = 0  # the prompt did not fit
    cut: int = 0  # the prompt was cut to fit
    unparsed: int = 0
    at_limit: int = 0  # the output ended at `max_tokens`
    unfinished_reasoning: int = 0
    unreadable: int = 0  # the judge's reply held no usable verdict
    judge_failed: int = 0


@dataclass(frozen=True)
class JudgeReport:
    model: str
    engine: str
    calls: int
    model_commit: str | None = None
    model_hash: str | None = None
    base_url: str | None = None
    served_by: Sequence[str] | None = None
    split: int | None = None  # premises that an NLI model read in several windows
    unreadable_repeats: int | None = None  # of items that had a readable one too
    disagreement: float | None = None  # the share of pairs of repeats that differ
    deviation: float | None = None  # the pooled standard deviation of repeats


@dataclass(frozen=True)
class Score:
    value: float | None
    low: float | None
    high: float | None
    counts: Counts
    answered_value: float | None = None  # over the answered items alone, if some were not
    range: Range = SHARE  # a judge may have its own
    judge: JudgeReport | None = None

    def record(self) -> dict[str, object]:
        optional = present(
            answered_value=self.answered_value,
            range=None if self.range == SHARE else list(self.range),
            judge=self.judge and present(**vars(self.judge)),
        )
        return {"value": self.value, "low": self.low, "high": self.high, **asdict(self.counts), **optional}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        counts = Counts(**{name: record[name] for name in Counts.__match_args__ if name in record})
        judge = {key: value for key, value in record.get("judge", {}).items() if key in JudgeReport.__match_args__}
        optional = (record.get("answered_value"), tuple(record.get("range", SHARE)))
        return cls(
            record["value"], record["low"], record["high"], counts, *optional, JudgeReport(**judge) if judge else None
        )


@dataclass(frozen=True)
class Scores:
    benchmark: str
    version: str
    model: str
    response_hash: str
    scenarios: Mapping[str, Mapping[str, Score]]
    aggregates: Mapping[str, Score] = field(default_factory=dict)
    generated_choices: bool = False  # so not comparable with scores from log-probabilities

    def record(self) -> dict[str, object]:
        return {
            "benchmark": self.benchmark,
            "version": self.version,
            "model": self.model,
            "response_hash": self.response_hash,
            **({"generated_choices": True} if self.generated_choices else {}),
            "scenarios": {
                scenario: {metric: score.record() for metric, score in metrics.items()}
                for scenario, metrics in self.scenarios.items()
            },
            "aggregates": {name: score.record() for name, score in self.aggregates.items()},
        }

    def rows(self) -> Iterator[tuple[str | None, str, Score]]:
        """Scenario, metric and score. Aggregates come last, with no scenario."""
        for scenario, metrics in (*self.scenarios.items(), (None, self.aggregates)):
            for metric, score in metrics.items():
                yield scenario, metric, score

    def write(self, folder: Path) -> None:
        write_document(folder / SCORES, self.record())

    @classmethod
    def open(cls, folder: Path) -> Self:
        labels = ("benchmark", "version", "model", "response_hash")
        document = read_document(folder / SCORES, (*labels, "scenarios", "aggregates"), RESTORE_HINT)
        return cls(
            **{key: document[key] for key in labels},
            scenarios={
                scenario: {metric: Score.from_record(score) for metric, score in metrics.items()}
                for scenario, metrics in document["scenarios"].items()
            },
            aggregates={name: Score.from_record(score) for name, score in document["aggregates"].items()},
            generated_choices=document.get("generated_choices", False),
        )
