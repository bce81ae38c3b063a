"""Finding the final answer in raw output: after the reasoning, and before the first stop string."""

from collections.abc import Sequence

from benchlock_frozen.responses import FinishReason, Output

REASONING_START = "<think>"
REASONING_END = "</think>"


def opens_reasoning(prompt: str) -> bool:
    """Some chat templates write the opening tag themselves."""
    return prompt.rstrip().endswith(REASONING_START)


def read_answer(raw: str, stop: Sequence[str], in_reasoning: bool, finish_reason: FinishReason) -> Output:
    answer, reasoning, finished = raw, None, None
    if in_reasoning or raw.lstrip().startswith(REASONING_START):
        reasoning, end, answer = raw.lstrip().removeprefix(REASONING_START).partition(REASONING_END)
        answer, finished = answer.lstrip(), bool(end)
    if cuts := [index for text in stop if (index := answer.find(text)) >= 0]:
        answer, finish_reason = answer[: min(cuts)], "stop"
    return Output(
        text=answer, raw_text=raw, reasoning=reasoning, reasoning_finished=finished, finish_reason=finish_reason
    )
