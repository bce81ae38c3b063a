"""A score over several scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Aggregate:
    """A mean of scenarios' scores, as (scenario, metric), and of other aggregates, by name."""

    scores: tuple[tuple[str, str], ...]
    aggregates: tuple[str, ...]
    weight: Literal["equal", "size"]

    def record(self) -> dict[str, object]:
        return {"scores": sorted(self.scores), "aggregates": sorted(self.aggregates), "weight": self.weight}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        scores = tuple((scenario, metric) for scenario, metric in record["scores"])
        return cls(scores, tuple(record["aggregates"]), record["weight"])
