"""The rows being decoded: each one's own keys and values, over a prefix that all of them share."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchlock_runner.execution.engines.transformers.attention import forward
from benchlock_runner.execution.engines.transformers.hardware import input_device, return_freed_memory
from benchlock_runner.execution.engines.transformers.widening import widened

WIDTH_STEP = 32
TRIM_EVERY = 12  # buffers


class RowPool:
    """Rows are kept packed at the front of each buffer, which is [rows, heads, slots, width]."""

    def __init__(self, model: Any, path_buffers: Sequence[Tensor], prefix: int) -> None:
        self._model = model
        self._path_buffers = path_buffers  # the walker's; the shared prefix stays in their first slots
        self._prefix = prefix
        self._buffers: list[Tensor] = []
        self._lengths: list[int] = []

    def add(self, paths: Sequence[Tensor]) -> None:
        """A row for each path of the walker's slots."""
        lengths = [len(path) - self._prefix for path in paths]
        self._reserve(len(self._lengths) + len(paths), max(self._lengths + lengths))
        for row, (path, length) in enumerate(zip(paths, lengths, strict=True), len(self._lengths)):
            for buffer, source in zip(self._buffers, self._path_buffers, strict=True):
                buffer[row, :, :length] = source[:, path[self._prefix :].to(source.device)]
        self._lengths += lengths

    def remove(self, row: int) -> None:
        """The last row takes its place."""
        length = self._lengths.pop()
        if row < (last := len(self._lengths)):
            self._lengths[row] = length
            for buffer in self._buffers:
                buffer[row, :, :length] = buffer[last, :, :length]

    def own(self, row: int) -> list[Tensor]:
        """The keys and values that follow the prefix."""
        return [buffer[row, :, : self._lengths[row]] for buffer in self._buffers]

    def step(self, tokens: Sequence[int]) -> Tensor:
        """Append a token to each row, and return the logits that follow."""
        rows, width = len(self._lengths), max(self._lengths) + 1
        self._reserve(rows, width)
        device = input_device(self._model)
        slots = torch.tensor(self._lengths, device=device)
        unused = (torch.arange(width, device=device) > slots[:, None])[:, None, None]
        positions = [self._prefix + length for length in self._lengths]
        self._lengths = [length + 1 for length in self._lengths]
        attend = partial(self._attend, torch.arange(rows, device=device), slots, unused)
        return forward(self._model, attend, tokens, positions, range(rows))

    def _reserve(self, rows: int, width: int) -> None:
        """Buffers follow what the rows have written, not what they may still write."""
        if self._buffers and rows <= len(self._buffers[0]) and width <= self._buffers[0].shape[2]:
            return
        live, used = len(self._lengths), max(self._lengths, default=0)
        width += max(WIDTH_STEP, width // 8)
        for index, source in enumerate(self._path_buffers):
            # Zeros, since a masked slot is still multiplied, and leftover memory may hold NaN.
            buffer = source.new_zeros(rows, len(source), width, source.shape[-1])
            if live:
                buffer[:live, :, :used] = self._buffers[index][:live, :, :used]
            self._buffers[index : index + 1] = [buffer]
            if index % TRIM_EVERY == TRIM_EVERY - 1:
                return_freed_memory()

    def _attend(
        self,
        rows: Tensor,
        slots: Tensor,
        unused: Tensor,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
    ) -> Tensor:
        """One softmax over two parts: the prefix, read once for all rows, and each row's own tokens."""
        rows, slots, unused = (index.to(query.device) for index in (rows, slots, unused))
        count, heads, prefix = len(rows), len(key), self._prefix
        keys, values = (buffer[:count, :, : unused.shape[-1]] for buffer in self._buffers[2 * layer : 2 * layer + 2])
        shared_keys, shared_values = (buffer[:, :prefix] for buffer in self._path_buffers[2 * layer : 2 * layer + 2])
        keys[rows, :, slots] = key.transpose(0, 1)
        values[rows, :, slots] = value.transpose(0, 1)
        # Scores are float32, as inside fused attention: half precision would round or overflow them.
        by_row = (query.float() * scale).transpose(0, 1).unflatten(1, (heads, -1))  # [rows, heads, group, width]
        own = (by_row @ keys.float().mT).masked_fill_(unused, -torch.inf)
        shared = _by_row(_by_head(by_row) @ shared_keys.float().mT, count)
        values, shared_values = widened(values), widened(shared_values)
        weights = torch.cat([shared, own], -1).softmax(-1).to(values.dtype)
        output = weights[..., prefix:] @ values + _by_row(_by_head(weights[..., :prefix]) @ shared_values, count)
        return output.flatten(1, 2).to(query.dtype)


def _by_head(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, 1).flatten(1, 2)


def _by_row(tensor: Tensor, rows: int) -> Tensor:
    return torch.unflatten(tensor, 1, (rows, -1)).transpose(0, 1)
