"""Feeding a prefix tree depth-first, while keeping the keys and values of the current path."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from benchlock_runner.execution.engines.transformers.attention import forward
from benchlock_runner.execution.engines.transformers.hardware import Limits, input_device
from benchlock_runner.execution.engines.transformers.turn_cache import Recall
from benchlock_runner.execution.engines.transformers.widening import widened
from benchlock_runner.execution.tokens.prefix_tree import Indices, PrefixTree, even_spans, lineage, visibility


@dataclass(frozen=True)
class _Block:
    """A run of queries, and the only slots that any of them can see."""

    queries: slice
    slots: slice | Tensor
    mask: Tensor | None  # None: plainly causal

    def to(self, device: torch.device) -> "_Block":
        """Under a `device_map`, layers are on different devices."""
        slots = self.slots.to(device) if isinstance(self.slots, Tensor) else self.slots
        return _Block(self.queries, slots, None if self.mask is None else self.mask.to(device))


class Walker:
    """The path sits in the first slots of each buffer, and the chunk being fed follows it."""

    def __init__(self, model: Any, tree: PrefixTree, limits: Limits, flash: bool | None = None) -> None:
        self._model = model
        self._tree = tree
        self._limits = limits
        self._flash = str(input_device(model)).startswith("cuda") if flash is None else flash
        self._capacity = max(tree.lengths) + limits.chunk_tokens
        self._depths: Indices = np.empty(0, np.int64)  # of the nodes in the slots
        self._first_slot = 0  # of the chunk
        self.buffers: list[Tensor] = []  # each layer's keys, then its values, as [heads, slots, width]

    def feed(self, start: int, stop: int, wanted: Indices) -> Tensor:
        """Compute the next nodes. Returns logits for those at the offsets in `wanted`."""
        positions = self._tree.positions[start:stop]
        self._keep_path(int(positions[0]))
        self._depths = np.concatenate([np.arange(self._first_slot), positions])
        is_unbranched = positions[-1] - positions[0] == len(positions) - 1 and (np.diff(positions) == 1).all()
        size = len(positions) if is_unbranched else self._limits.block_tokens
        blocks = [self._block(*span) for span in even_spans(0, len(positions), size)]
        return forward(self._model, partial(self._attend, blocks), self._tree.tokens[start:stop], positions, wanted)

    def restore(self, start: int, recall: Recall) -> None:
        """In place of feeding them: the next nodes, which run unbranched from position `start` to the recall's end."""
        self._keep_path(start)
        self._depths = np.arange(recall.length)
        if not self.buffers:
            sample = recall.stretches[0]
            self.buffers += map(self._new_buffer, sample.tensors, sample.devices)
        for position, tensors in recall.pieces(start):
            for buffer, tensor in zip(self.buffers, tensors, strict=True):
                buffer[:, position : position + tensor.shape[1]].copy_(tensor)

    def path_slots(self, offset: int) -> Tensor:
        """Where the path to a node of the latest chunk is held."""
        return self._tensor(lineage(self._depths, self._first_slot + offset))

    def _keep_path(self, length: int) -> None:
        self._first_slot = length
        if not length:
            return
        slots = lineage(self._depths, len(self._depths) - 1)[:length]
        if len(moved := slots[slots != np.arange(length)]):
            index = self._tensor(moved)
            for buffer in self.buffers:
                buffer[:, length - len(moved) : length] = _held(buffer, index.to(buffer.device))

    def _block(self, start: int, stop: int) -> _Block:
        first, last = self._first_slot + start, self._first_slot + stop
        positions = self._depths[first:last]
        keys = np.concatenate([lineage(self._depths, first), np.arange(first + 1, last)])
        slots = slice(0, last) if len(keys) == last else self._tensor(keys)
        if self._flash and (np.diff(positions) == 1).all():
            return _Block(slice(start, stop), slots, None)
        hidden = self._tensor(~visibility(positions))
        mask = widened(torch.zeros_like(hidden, dtype=self._model.dtype)).masked_fill_(hidden, -torch.inf)
        return _Block(slice(start, stop), slots, mask)

    def _attend(
        self, blocks: list[_Block], layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        if len(self.buffers) == 2 * layer:
            self.buffers += [self._new_buffer(new, new.device) for new in (key, value)]
        keys, values = self.buffers[2 * layer : 2 * layer + 2]
        keys[:, self._first_slot : len(self._depths)] = key
        values[:, self._first_slot : len(self._depths)] = value
        output = query.new_empty(query.shape[1], len(query), value.shape[-1])
        for block in (block.to(query.device) for block in blocks):
            seen = widened(_held(keys, block.slots)), widened(_held(values, block.slots))
            attended = _attend_block(widened(query[:, block.queries]), *seen, block.mask, scale)
            output[block.queries] = attended.transpose(0, 1)
        return output

    def _new_buffer(self, like: Tensor, device: Any) -> Tensor:
        return like.new_empty(len(like), self._capacity, like.shape[-1], device=device)

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=input_device(self._model))


def _held(buffer: Tensor, slots: slice | Tensor) -> Tensor:
    """`index_select` copies whole rows, several times faster than indexing does."""
    return buffer[:, slots] if isinstance(slots, slice) else buffer.index_select(1, slots)


def _attend_block(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    heads, count, width = query.shape
    groups = heads // len(keys)
    if mask is None:
        keys, values = keys.repeat_interleave(groups, 0), values.repeat_interleave(groups, 0)
        mask = causal_lower_right(count, keys.shape[1])
    else:  # heads that share their keys become more queries of one head, which every fused kernel takes
        query, mask = query.reshape(len(keys), -1, width), mask.repeat(groups, 1)
    output = scaled_dot_product_attention(query[None], keys[None], values[None], mask, scale=scale)
    return output.reshape(heads, count, -1)
