"""What the runner needs from an engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from benchlock_frozen.pins import Pins
from benchlock_frozen.responses import Output
from benchlock_frozen.runs import Provenance
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tasks import Task

# Outputs that are ready, each with its task's index.
Finished = list[tuple[int, Output]]


@dataclass(frozen=True)
class EngineSettings:
    model: str
    dtype: str = "auto"
    device: str = "auto"
    options: Mapping[str, object] = field(default_factory=dict)
    pins: Pins = field(default_factory=Pins)


@dataclass(frozen=True)
class Workload:
    prompt_tokens: int = 0  # if each sequence were computed by itself
    tree_tokens: int = 0  # with each distinct prefix computed once
    max_new_tokens: int = 0
    cut: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class ModelInput:
    text: str
    token_ids: Sequence[int]


class Engine(Protocol):
    @property
    def identity(self) -> Mapping[str, Any] | None:
        """All that decides a response besides its task, found without loading the model. None: do not cache."""

    def provenance(self, notes: Mapping[str, Any]) -> Provenance: ...

    def notes(self) -> Mapping[str, Any]:
        """Facts for `provenance` that are slow to find. The journal keeps them for fully cached runs."""

    def model_input(self, task: Task) -> ModelInput: ...

    def workload(self, tasks: Sequence[Task]) -> Workload: ...

    def execute(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Finished]:
        """Refuses, before any work, if a task cannot be served. Then yields every task's output once."""
