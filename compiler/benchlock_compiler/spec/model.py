"""A checked spec, with its matrices expanded and its templates compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchlock_compiler.metric_inputs import MetricInput
from benchlock_compiler.sources.model import Source
from benchlock_compiler.spec.tree import Place
from benchlock_compiler.templates.template import Template
from benchlock_frozen.catalogue import Aggregate, Form, Metric
from benchlock_frozen.instances import ChatMode, End, Overflow


@dataclass(frozen=True)
class Join:
    place: Place
    source: Source
    on: str
    right_on: str
    into: str | None
    many: bool
    missing: Literal["error", "skip", "keep"]


@dataclass(frozen=True)
class Shots:
    place: Place
    count: int
    pick: Literal["first", "random", "per_item"]
    separator: str
    source: Source | None
    joins: tuple[Join, ...]
    where: Template | None
    balance_by: Template | None
    prompt: Template | None
    answer: Template | None


@dataclass(frozen=True)
class Generate:
    place: Place
    stop: tuple[str, ...]
    numbers: Mapping[str, Template]  # max_tokens, temperature and the like, which may differ by item


@dataclass(frozen=True)
class Cut:
    place: Place
    field: str
    keep: End


@dataclass(frozen=True)
class Scenario:
    name: str  # with its matrix values: `mmlu/subject=anatomy`
    place: Place
    places: Mapping[str, Place]  # of its keys
    seed: int
    form: Form
    matrix: Mapping[str, object]
    source: Source
    joins: tuple[Join, ...]
    where: Template | None
    variables: Mapping[str, Template]  # each after those that it uses
    id: Template | None
    group: Template | None
    limit: int | None
    sample: int | None
    instruction: Template | None
    shots: Shots | None
    prompt: Template | None
    cue: Template | None
    choices: Template | None
    contexts: Template | None
    continuation: Template | None
    answer: Template | None
    answer_index: Template | None
    reference: Mapping[str, Template]
    answer_separator: str
    generate: Generate | None
    chat: ChatMode
    inline_shots: bool
    overflow: Overflow
    cut: Cut | None
    metrics: Mapping[str, Metric]
    ignore: frozenset[str]
    metric_inputs: Sequence[MetricInput]

    @property
    def prompt_templates(self) -> list[Template]:
        templates = [self.instruction, self.prompt, self.cue, self.choices, self.contexts, self.continuation]
        return [*filter(None, templates), *(self.generate.numbers.values() if self.generate else ())]

    @property
    def gold_templates(self) -> list[Template]:
        return [*filter(None, [self.answer, self.answer_index]), *self.reference.values()]

    @property
    def sources(self) -> list[Source]:
        pool = [self.shots.source] if self.shots and self.shots.source else []
        joins = (*self.joins, *(self.shots.joins if self.shots else ()))
        return [self.source, *(join.source for join in joins), *pool]


@dataclass(frozen=True)
class Spec:
    name: str
    scenarios: tuple[Scenario, ...]
    aggregates: Mapping[str, Aggregate]
    files: tuple[Path, ...]  # the spec, its bases and its template files
