"""`scores.json`, with each score and its counts, and `scores.parquet`, with each item's part in it."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from benchlock_frozen.documents import read_document, write_document

SCORES = "scores.json"
ITEM_SCORES = "scores.parquet"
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


@dataclass(frozen=True)
class Score:
    value: float | None
    low: float | None
    high: float | None
    counts: Counts
    answered_value: float | None = None  # over the answered items alone, if some were not

    def record(self) -> dict[str, object]:
        answered = {} if self.answered_value is None else {"answered_value": self.answered_value}
        return {"value": self.value, "low": self.low, "high": self.high, **asdict(self.counts), **answered}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        counts = Counts(**{name: record[name] for name in Counts.__match_args__ if name in record})
        return cls(record["value"], record["low"], record["high"], counts, record.get("answered_value"))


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
