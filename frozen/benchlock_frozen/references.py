"""`references/`: the gold answers, and whatever else only scoring needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from benchlock_frozen.hashing import digest, present

REFERENCE_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "scenario": pl.String(),
        "group": pl.String(),
        "gold": pl.List(pl.String()),
        "gold_index": pl.List(pl.Int64()),
        "choices": pl.List(pl.String()),
    }
)


@dataclass(frozen=True, slots=True)
class Reference:
    id: str
    scenario: str
    group: str  # instances of one group are not independent, so intervals count them as one
    gold: tuple[str, ...]
    gold_index: tuple[int, ...] | None = None  # among the choices or the contexts
    choices: tuple[str, ...] | None = None

    def record(self) -> dict[str, object]:
        return present(
            id=self.id,
            scenario=self.scenario,
            group=self.group,
            gold=self.gold,
            gold_index=self.gold_index,
            choices=self.choices,
        )

    def digest(self) -> str:
        return digest(self.record())

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        gold_index, choices = (None if record[key] is None else tuple(record[key]) for key in ("gold_index", "choices"))
        return cls(record["id"], record["scenario"], record["group"], tuple(record["gold"]), gold_index, choices)
