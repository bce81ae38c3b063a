"""A provider's reply as an output: the answer, with refusals and reasoning kept apart from it."""

from dataclasses import replace
from typing import Any

from benchlock_frozen.responses import FinishReason, Output
from benchlock_runner.execution.engines.api.faults import Fault
from benchlock_runner.execution.tasks import Task


def answered(task: Task, text: Any, reasoning: str | None, has_reasoned: bool, reason: FinishReason) -> Output:
    """`has_reasoned` also covers reasoning that the provider hides."""
    has_reasoned = has_reasoned or bool(reasoning)
    if has_reasoned and reason == "length" and not text:
        return Output(text="", raw_text="", reasoning=reasoning, reasoning_finished=False, finish_reason=reason)
    if not isinstance(text, str):
        raise Fault("request", "the reply has no text")
    if not has_reasoned:
        return task.answer(text, reason)
    output = task.answer(text.lstrip(), reason)
    return replace(output, raw_text=text, reasoning=reasoning or output.reasoning, reasoning_finished=True)


def refused(reason: FinishReason, said: str | None, partial_text: str | None = None) -> Output:
    return Output(status="refused", finish_reason=reason, refusal=said, raw_text=partial_text or None)


def unfinished(reason: object) -> Fault:
    return Fault("request", f"the reply ended for the reason {reason!r}")


def count(owner: Any, *path: str) -> int:
    """Servers differ in which token counts they send."""
    for name in path:
        owner = getattr(owner, name, None)
    return owner if isinstance(owner, int) else 0
