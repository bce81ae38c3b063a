"""Answering a set of instances: from the journal where it can, from the engine where it must."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from benchlock_frozen.instances import InstanceSet
from benchlock_frozen.journal import open_journal
from benchlock_frozen.responses import Output, Response
from benchlock_frozen.runs import Provenance
from benchlock_runner.execution.engine import Engine, Workload
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tasks import Task, tasks_of


@dataclass(frozen=True)
class Timings:
    requests: int
    cached: int
    computed: int  # identical requests count once
    tokens: int
    seconds: float
    inference_seconds: float
    notes: Sequence[str]


@dataclass(frozen=True)
class Forecast:
    instances: int
    requests: int
    cached: int
    workload: Workload


class Session:
    def __init__(self, instances: InstanceSet, engine: Engine, chat: bool) -> None:
        self._engine = engine
        self._instances = [(instance, list(tasks_of(instance, chat))) for instance in instances]
        self._tasks = [task for _, tasks in self._instances for task in tasks]
        self._keys = [self._key(task) for task in self._tasks]

    def _key(self, task: Task) -> str:
        """Only an engine that is cached promises the same answer to the same request."""
        return task.digest() if self._engine.identity else f"{task.position} {task.sample} {task.instance_id}"

    def _pending(self, outputs: Mapping[str, Output]) -> tuple[dict[str, Task], int]:
        """The distinct tasks that lack an output, and the number that have one."""
        pending = {key: task for key, task in zip(self._keys, self._tasks, strict=True) if key not in outputs}
        return pending, sum(key in outputs for key in self._keys)

    def forecast(self) -> Forecast:
        with open_journal(self._engine.identity) as journal:
            pending, cached = self._pending(journal.outputs(self._keys))
        workload = self._engine.workload(list(pending.values())) if pending else Workload()
        return Forecast(len(self._instances), len(self._tasks), cached, workload)

    def run(self, progress: Progress) -> tuple[list[Response], Provenance, Timings]:
        started = time.monotonic()
        with open_journal(self._engine.identity) as journal:
            outputs = journal.outputs(self._keys)
            pending, cached = self._pending(outputs)
            if cached:
                progress.note(f"{cached:,} of {len(self._keys):,} requests are in the cache")
            keys = list(pending)
            progress.requests = len(keys)
            for finished in self._engine.execute(list(pending.values()), progress) if pending else ():
                new = [(keys[index], output) for index, output in finished]
                journal.add(new)
                outputs.update(new)
                progress.finished_requests += len(new)
            inference_seconds = progress.seconds if progress.tokens else 0.0
            provenance = self._engine.provenance(journal.note("engine", self._engine.notes))
        in_order = (outputs[key] for key in self._keys)
        responses = [
            Response(
                instance.id,
                instance.scenario,
                tuple(replace(next(in_order), request=task.position, sample=task.sample) for task in tasks),
            )
            for instance, tasks in self._instances
        ]
        seconds = time.monotonic() - started
        timings = Timings(
            len(self._keys),
            cached,
            len(keys),
            progress.tokens,
            round(seconds, 3),
            round(inference_seconds, 3),
            progress.notes,
        )
        return responses, provenance, timings
