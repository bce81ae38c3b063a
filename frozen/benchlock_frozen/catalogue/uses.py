"""A metric as one scenario uses it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from benchlock_frozen.catalogue.kinds import SHARE, Range
from benchlock_frozen.hashing import present


@dataclass(frozen=True)
class Extract:
    pattern: str | None = None
    match: Literal["first", "last"] = "first"
    after: str | None = None  # in place of a pattern: the answer is the rest of the line after this cue
    cued: Literal["always", "flat"] | None = None  # when the prompt itself ends with that cue
    or_whole: bool | None = None  # the whole output is scored too, and the better of the two counts


@dataclass(frozen=True)
class Metric:
    """One use of a catalogue metric by a scenario."""

    name: str
    revision: int
    options: Mapping[str, Any] = field(default_factory=dict)  # those that differ from the default
    extract: Extract | None = None

    @property
    def range(self) -> Range:
        low, high = self.options.get("range", SHARE) if self.name == "judge" else SHARE
        return float(low), float(high)

    def record(self) -> dict[str, object]:
        return present(
            name=self.name,
            revision=self.revision,
            options=dict(sorted(self.options.items())) or None,
            extract=self.extract and present(**vars(self.extract)),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        extract = Extract(**record["extract"]) if "extract" in record else None
        return cls(record["name"], record["revision"], record.get("options", {}), extract)
