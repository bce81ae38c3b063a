"""Answering a set of instances: from the journal where it can, from the engine where it must."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from benchlock_frozen.errors import warn
from benchlock_frozen.instances import Instance
from benchlock_frozen.journal import Journal, open_journal
from benchlock_frozen.responses import Output, Response
from benchlock_frozen.runs import Provenance
from benchlock_runner.execution.adaptation import adapt, refuse_unserved
from benchlock_runner.execution.contract import checked_outputs
from benchlock_runner.execution.engine import Engine, Workload
from benchlock_runner.execution.progress import Progress, Usage
from benchlock_runner.execution.symptoms import served_by, symptoms
from benchlock_runner.execution.tasks import Task


@dataclass(frozen=True)
class Timings:
    requests: int
    cached: int
    computed: int  # identical requests count once
    tokens: int
    seconds: float
    inference_seconds: float
    notes: Sequence[str]
    usage: Usage | None


@dataclass(frozen=True)
class Forecast:
    instances: int
    requests: int
    cached: int
    workload: Workload
    cost: float | None


class Session:
    def __init__(
        self, instances: Iterable[Instance], engine: Engine, chat: bool, generate_choices: bool = False
    ) -> None:
        self._engine = engine
        self.chat = chat or not engine.capabilities.flat_text
        self._adapted = [adapt(instance, engine.capabilities, chat, generate_choices) for instance in instances]
        refuse_unserved(self._adapted, engine.capabilities, engine.settings.engine)
        self.labelled_scenarios = sorted({entry.instance.scenario for entry in self._adapted if entry.labels})
        identity = engine.identity
        self._identity = None if identity is None else {**identity, "engine": engine.settings.engine}
        self._tasks = [task for entry in self._adapted for task in entry.tasks]
        self._keys = [self._key(task) for task in self._tasks]

    def _key(self, task: Task) -> str:
        """Only an engine that is cached promises the same answer to the same request."""
        return task.digest() if self._identity else f"{task.position} {task.sample} {task.instance_id}"

    def _pending(self, outputs: Mapping[str, Output]) -> tuple[dict[str, Task], int]:
        """The distinct tasks that lack an output, and the number that have one."""
        pending = {key: task for key, task in zip(self._keys, self._tasks, strict=True) if key not in outputs}
        return pending, sum(key in outputs for key in self._keys)

    def forecast(self) -> Forecast:
        with closing(self._engine), open_journal(self._identity) as journal:
            pending, cached = self._pending(journal.outputs(self._keys))
            workload = self._engine.workload(list(pending.values())) if pending else Workload()
        return Forecast(len(self._adapted), len(self._tasks), cached, workload, self._engine.cost(workload))

    def run(self, progress: Progress) -> tuple[list[Response], Provenance, Timings]:
        started = time.monotonic()
        with closing(self._engine), open_journal(self._identity) as journal:
            outputs = journal.outputs(self._keys)
            pending, cached = self._pending(outputs)
            if cached:
                progress.note(f"{cached:,} of {len(self._keys):,} requests are in the cache")
            progress.cached, progress.requests = cached, len(pending)
            if pending:
                outputs |= self._compute(pending, journal, progress)
            inference_seconds = progress.seconds if progress.tokens else 0.0
            provenance = self._engine.provenance(journal.note("engine", self._engine.notes))
        responses = self._responses(outputs)
        for symptom in symptoms(self._adapted, responses) if self._identity else ():
            progress.notes.append(symptom)
            warn(symptom)
        timings = Timings(
            len(self._keys),
            cached,
            len(pending),
            progress.tokens,
            round(time.monotonic() - started, 3),
            round(inference_seconds, 3),
            progress.notes,
            progress.usage,
        )
        provenance = replace(
            provenance, served_by=served_by(responses) or None, generated_choices=bool(self.labelled_scenarios)
        )
        return responses, provenance, timings

    def _compute(self, pending: Mapping[str, Task], journal: Journal, progress: Progress) -> dict[str, Output]:
        keys = list(pending)
        outputs: dict[str, Output] = {}
        try:
            with closing(checked_outputs(self._engine, list(pending.values()), progress)) as results:
                for finished in results:
                    new = {keys[index]: output for index, output in finished}
                    journal.add(pair for pair in new.items() if self._engine.keeps_skips or pair[1].status != "skipped")
                    outputs |= new
                    progress.finished_requests += len(new)
        except BaseException:
            if self._identity and (kept := sum(output.status != "failed" for output in outputs.values())):
                progress.note(f"{kept:,} new responses are in the cache; the same command goes on from there")
            raise
        return outputs

    def _responses(self, outputs: Mapping[str, Output]) -> list[Response]:
        in_order = (outputs[key] for key in self._keys)
        return [
            Response(
                entry.instance.id,
                entry.instance.scenario,
                tuple(
                    replace(next(in_order), request=task.position, sample=task.sample, labels=entry.labels)
                    for task in entry.tasks
                ),
                entry.prompt_hash,
            )
            for entry in self._adapted
        ]
