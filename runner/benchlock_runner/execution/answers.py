"""Finding the final answer in raw output: after the reasoning, and before the first stop string."""

from collections.abc import Sequence

from benchlock_frozen.responses import FinishReason, Output

REASONING_TAGS = {"<think>": "</think>", "[THINK]": "[/THINK]"}


def opened_reasoning(prompt: str) -> str | None:
    """Some chat templates write the opening tag themselves. Returns the tag that will close it."""
    return next((end for start, end in REASONING_TAGS.items() if prompt.rstrip().endswith(start)), None)


def unopened_reasoning(raw: str) -> str | None:
    """A closing tag alone shows that the prompt, which is not at hand, held the opening one."""
    return next((end for start, end in REASONING_TAGS.items() if end in raw and start not in raw), None)


def read_answer(raw: str, stop: Sequence[str], reasoning_end: str | None, finish_reason: FinishReason) -> Output:
    answer, reasoning, finished = raw, None, None
    for start, end in REASONING_TAGS.items():
        if end == reasoning_end or raw.lstrip().startswith(start):
            reasoning, closed, answer = raw.lstrip().removeprefix(start).partition(end)
            answer, finished = answer.lstrip(), bool(closed)
    if cuts := [index for text in stop if (index := answer.find(text)) >= 0]:
        answer, finish_reason = answer[: min(cuts)], "stop"
    return Output(
        text=answer, raw_text=raw, reasoning=reasoning, reasoning_finished=finished, finish_reason=finish_reason
    )
