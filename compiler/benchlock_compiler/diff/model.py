"""The result of a diff."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Verdict = Literal["identical", "scoring changed", "prompts changed"]
Cause = Literal[
    "template",
    "source rows",
    "shots",
    "seed",
    "length",
    "decoding",
    "metric",
    "scenarios",
    "code",
    "perturbations or trials",
]
CHANGES = ("added", "removed", "prompt_changed", "reference_changed")


class Span(NamedTuple):
    kind: Literal["same", "removed", "added", "folded"]
    text: str


@dataclass
class Edit:
    """One change of wording, however many instances it is in."""

    sections: list[str]  # of the prompt, or "gold"
    count: int
    example: str  # an instance's id
    spans: list[Span]
    kinds: int = 1  # above 1 for the rare edits that are shown together, under one example


@dataclass
class ScenarioChange:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    prompt_changed: list[str] = field(default_factory=list)
    reference_changed: list[str] = field(default_factory=list)
    causes: set[Cause] = field(default_factory=set)


@dataclass(frozen=True)
class Rerun:
    requests: int
    tokens: int  # of their prompts, before the prefix tree's saving
    is_estimate: bool


@dataclass(frozen=True)
class Difference:
    versions: tuple[str, str]
    verdict: Verdict
    causes: list[Cause]
    rerun: Rerun
    scenarios: dict[str, ScenarioChange]  # those that changed
    scoring: list[str]  # changes of metrics and aggregates, in words
    edits: list[Edit]

    def ids(self, change: str) -> list[str]:
        return [name for scenario in self.scenarios.values() for name in getattr(scenario, change)]
