"""Responses that were made elsewhere, from a JSONL file."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlock_frozen.encoding import is_encodable, text_lines
from benchlock_frozen.errors import BenchlockError, shorten, suggest
from benchlock_frozen.hashing import file_digest
from benchlock_frozen.responses import FinishReason, Output
from benchlock_frozen.runs import Provenance
from benchlock_runner.execution.answers import read_answer, unopened_reasoning
from benchlock_runner.execution.engine import Capabilities, Engine, EngineSettings, Finished
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tasks import Task

_LISTS = {"logprobs": (float, int), "greedy": (bool,), "continuation_tokens": (int,)}


@dataclass(frozen=True)
class _Line:
    number: int
    fields: Mapping[str, Any]


class ReplayEngine(Engine):
    capabilities = Capabilities(loglikelihood=True, chat_loglikelihood=True)

    def __init__(self, settings: EngineSettings) -> None:
        super().__init__(settings)
        settings.refuse("dtype", "device", "options", "base_url")
        self._path = Path(settings.model)
        if not self._path.is_file():
            raise BenchlockError(
                "there is no such file", "with replay, --model is a JSONL file of {id, text}", self._path
            )
        self._lines: dict[str, list[_Line]] = defaultdict(list)
        with self._path.open("rb") as stream:
            for number, text in enumerate(text_lines(stream, str(self._path)), 1):
                if text.strip():
                    fields = self._parse(text, number)
                    self._lines[fields["id"]].append(_Line(number, fields))

    def provenance(self, notes: Mapping[str, Any]) -> Provenance:
        return Provenance(self._path.name, "replay", model_hash=file_digest(self._path))

    def execute(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Finished]:
        by_id: dict[str, list[int]] = defaultdict(list)
        for index, task in enumerate(tasks):
            by_id[task.instance_id].append(index)
        unknown = [name for name in self._lines if name not in by_id]
        if len(unknown) == len(self._lines) and unknown:
            hint = "an id is `scenario/item`. " + suggest(unknown[0], list(by_id)[:3], "first ids")
            raise self._error(self._lines[unknown[0]][0].number, "none of the file's ids is in the benchmark", hint)
        if unknown:
            progress.note(f"{len(unknown)} ids in {self._path} are not in the benchmark, such as {unknown[0]!r}")
        for name, indices in by_id.items():
            yield list(
                zip(indices, self._outputs([tasks[index] for index in indices], self._lines.get(name, [])), strict=True)
            )

    def _outputs(self, tasks: Sequence[Task], lines: Sequence[_Line]) -> Iterator[Output]:
        """Lines that repeat an id are its samples, in order."""
        samples = tasks[0].request.samples
        if len(lines) > samples:
            cause = f"{tasks[0].instance_id!r} has {len(lines)} lines, but the benchmark takes {samples}"
            raise self._error(lines[samples].number, cause, f"the first is line {lines[0].number}")
        for task in tasks:
            if task.sample >= len(lines):
                yield Output(status="failed", error=f"{self._path.name} has no line for this id")
            elif task.request.decoding:
                yield self._generated(lines[task.sample], task.request.decoding.stop)
            else:
                yield self._scored(lines[0], task, tasks)

    def _generated(self, line: _Line, stop: Sequence[str]) -> Output:
        if "text" not in line.fields:
            raise self._error(line.number, "the line has no `text`", suggest("text", line.fields, "keys"))
        text = line.fields["text"]
        if text is None:
            return Output(status="failed", error=f"line {line.number} of {self._path.name} has a null text")
        if not isinstance(text, str) or not is_encodable(text):
            raise self._error(line.number, f"`text` must be a string of whole characters, not {shorten(text)}")
        reason: FinishReason = "length" if line.fields.get("finish_reason") == "length" else "end"
        return read_answer(text, stop, unopened_reasoning(text), reason)

    def _scored(self, line: _Line, task: Task, siblings: Sequence[Task]) -> Output:
        if "logprobs" not in line.fields:
            hint = "give `logprobs`, one per choice; to score written answers, add `generate` to the spec"
            raise self._error(line.number, f"{task.instance_id!r} is scored by log-probabilities, not by text", hint)
        if line.fields["logprobs"] is None:
            return Output(status="failed", error=f"line {line.number} of {self._path.name} has null logprobs")
        counts = [len(sibling.continuations) for sibling in siblings]
        start = sum(counts[: task.position])
        lists: dict[str, Any] = {}
        for key, kinds in _LISTS.items():
            if (values := line.fields.get(key)) is None:
                continue
            if not isinstance(values, list) or len(values) != sum(counts) or any(type(v) not in kinds for v in values):
                raise self._error(line.number, f"`{key}` must be a list of {sum(counts)} {kinds[0].__name__} values")
            lists[key] = [kinds[0](value) for value in values[start : start + counts[task.position]]]
        if not all(value <= 0 for value in lists["logprobs"]):
            raise self._error(
                line.number, "a log-probability is at most 0", "give logarithms, not probabilities or losses"
            )
        return Output(**lists)

    def _parse(self, text: str, number: int) -> dict[str, Any]:
        try:
            fields = json.loads(text)
        except ValueError as error:
            raise self._error(number, f"this is not valid JSON: {getattr(error, 'msg', error)}") from None
        if not isinstance(fields, dict) or not isinstance(fields.get("id"), str):
            raise self._error(
                number, "each line must be an object with an `id`", 'write {"id": "scenario/item", "text": "..."}'
            )
        return fields

    def _error(self, line: int, cause: str, hint: str | None = None) -> BenchlockError:
        return BenchlockError(cause, hint, self._path, line)
