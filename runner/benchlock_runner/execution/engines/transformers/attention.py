"""Routing a model's attention through our own keys and values, by transformers' attention interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import AttentionInterface

from benchlock_runner.execution.engines.transformers.hardware import input_device
from benchlock_runner.execution.engines.transformers.logits import logits_at

IMPLEMENTATION = "benchlock_tree"
_UNSUPPORTED = ("softcap", "s_aux", "position_bias", "alibi")

# (layer, query, key, value, scale) -> output. Inputs are [heads, tokens, width]; the output is [tokens, heads, width].
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
_CURRENT: ContextVar[tuple[Attend, Iterator[int]]] = ContextVar("attention")


class Unsuited(Exception):
    """The model's attention is more than queries, keys and values under a causal mask."""


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any = None, **settings: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise Unsuited("the model builds an attention mask of its own")
    for name in _UNSUPPORTED:
        if settings.get(name) is not None:
            raise Unsuited(f"the model's attention uses {name}")
    attend, layers = _CURRENT.get()
    scale = settings.get("scaling") or query.shape[-1] ** -0.5
    return attend(next(layers), query[0], key[0], value[0], scale)[None], None


AttentionInterface.register(IMPLEMENTATION, _attention)


@contextmanager
def routed_attention(model: Any) -> Iterator[None]:
    if not model.is_backend_compatible():
        raise Unsuited("the model does not use transformers' attention interface")
    original = model.config._attn_implementation
    model.set_attn_implementation(IMPLEMENTATION)
    try:
        yield
    finally:
        model.set_attn_implementation(original)


def forward(model: Any, attend: Attend, tokens: ArrayLike, positions: ArrayLike, wanted: ArrayLike) -> Tensor:
    """One pass over packed tokens, giving logits for those at the indices in `wanted`."""
    ids, position_ids, columns = (
        torch.as_tensor(part, dtype=torch.long, device=input_device(model)) for part in (tokens, positions, wanted)
    )
    previous = _CURRENT.set((attend, count()))
    try:
        return logits_at(
            model, torch.zeros_like(columns), columns, input_ids=ids[None], position_ids=position_ids[None]
        )
    finally:
        _CURRENT.reset(previous)
