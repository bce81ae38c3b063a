"""Logits only where they are needed, and what is read from them."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from benchlock_runner.execution.tokens.drafts import NOT_FINITE, Draft

ROWS_AT_ONCE = 32


def logits_at(model: Any, rows: Tensor, columns: Tensor, **inputs: Any) -> Tensor:
    """Float32 logits at the given (row, column) pairs of the input.

    The output layer's input is narrowed by a hook, so the model's own scaling and capping still apply.
    """
    narrowed = False

    def narrow(module: Any, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        nonlocal narrowed
        narrowed = True
        return (arguments[0][rows.to(arguments[0].device), columns.to(arguments[0].device)][None], *arguments[1:])

    head = model.get_output_embeddings()
    with head.register_forward_pre_hook(narrow) if head is not None else nullcontext():
        logits: Tensor = model(**inputs, use_cache=False).logits.to(rows.device)
    return (logits[0] if narrowed else logits[rows, columns]).float()


def read_targets(logits: Tensor, rows: Tensor, targets: Tensor) -> tuple[list[float], list[bool]]:
    """Each target's log-probability in its row of `logits`, and whether it is that row's likeliest token.

    `logits` is overwritten.
    """
    likeliest = logits.argmax(-1)[rows] == targets
    for part in logits.split(ROWS_AT_ONCE):  # in place, so that memory holds the logits once
        part.copy_(part.log_softmax(-1))
    return logits[rows, targets].tolist(), likeliest.tolist()


def extend(drafts: Sequence[Draft], logits: Tensor) -> None:
    """Give each draft its next token."""
    best, likeliest = logits.max(-1)
    tokens, are_finite = likeliest.tolist(), best.isfinite().tolist()
    for row, draft in enumerate(drafts):
        if are_finite[row] and draft.job.decoding.temperature:
            tokens[row] = _sample(logits[row], draft)
    logprobs = logits.log_softmax(-1)[range(len(drafts)), tokens].tolist()
    for draft, token, logprob, is_finite in zip(drafts, tokens, logprobs, are_finite, strict=True):
        if is_finite:
            draft.add(token, logprob)
        else:
            draft.output = NOT_FINITE


def _sample(logits: Tensor, draft: Draft) -> int:
    """By inverting the distribution at the draft's own random number, so batch and device play no part."""
    decoding = draft.job.decoding
    logits, tokens = (logits - logits.max()) / decoding.temperature, None
    if decoding.top_k or decoding.top_p:
        logits, tokens = logits.topk(min(decoding.top_k or len(logits), len(logits)))
    cumulative = logits.softmax(-1).cpu().double().cumsum(-1)
    if decoding.top_p:
        cumulative = cumulative[: int(torch.searchsorted(cumulative, decoding.top_p * cumulative[-1])) + 1]
    index = int(torch.searchsorted(cumulative, draft.uniform() * cumulative[-1], right=True))
    return index if tokens is None else int(tokens[index])
