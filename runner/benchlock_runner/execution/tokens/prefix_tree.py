"""The prefix tree of a workload, stored depth-first as two arrays.

A node's position is its depth, and in depth-first order depths alone give the shape: an earlier node
is an ancestor exactly when it is shallower than every node after it, up to and including this one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from benchlock_runner.execution.tokens.jobs import Tokens, common_prefix

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class PrefixTree:
    tokens: Tokens
    positions: Indices
    order: list[int]  # the sequences' indices, sorted by their tokens
    shared: list[int]  # in that order: how many nodes each takes over from the one before
    lengths: list[int]

    @classmethod
    def of(cls, sequences: Sequence[Tokens], own_leaves: bool = False) -> Self:
        """With `own_leaves` every sequence adds at least its last token, even if it is a copy."""
        order = sorted(range(len(sequences)), key=lambda index: sort_key(sequences[index]))
        tokens, positions, shared = [np.empty(0, np.int32)], [np.empty(0, np.int64)], []
        previous = tokens[0]
        for sequence in (sequences[index] for index in order):
            shared.append(min(common_prefix(previous, sequence), len(sequence) - own_leaves))
            tokens.append(sequence[shared[-1] :])
            positions.append(np.arange(shared[-1], len(sequence)))
            previous = sequence
        lengths = [len(sequences[index]) for index in order]
        return cls(np.concatenate(tokens), np.concatenate(positions), order, shared, lengths)

    def __len__(self) -> int:
        return len(self.tokens)

    def paths(self) -> Iterator[tuple[int, Indices]]:
        """Each sequence's index and the nodes of its tokens. The array is reused from one to the next."""
        path = np.empty(max(self.lengths, default=0), np.int64)
        nodes = 0
        for index, shared, length in zip(self.order, self.shared, self.lengths, strict=True):
            path[shared:length] = np.arange(nodes, nodes + length - shared)
            nodes += length - shared
            yield index, path[:length]


def sort_key(tokens: Tokens) -> bytes:
    return tokens.astype(">u4").tobytes()


def lineage(positions: Indices, node: int) -> Indices:
    """The node's ancestors, root first, and then the node."""
    shallowest_after = np.minimum.accumulate(positions[node:0:-1])[::-1]
    return np.append(np.flatnonzero(positions[:node] < shallowest_after), node)


def visibility(positions: Indices) -> NDArray[np.bool_]:
    """For a run of nodes: which of the first one's ancestors, and which of the run, each may attend to."""
    count = len(positions)
    ancestors = np.arange(positions[0]) < np.minimum.accumulate(positions)[:, None]
    not_later = np.tri(count, dtype=bool)
    deeper_or_before = (positions[:, None] > positions) | not_later.T
    return np.hstack([ancestors, np.logical_and.accumulate(deeper_or_before) & not_later])


def even_spans(start: int, stop: int, most: int) -> list[tuple[int, int]]:
    """The fewest spans of at most `most`, of nearly equal size, so that the last is not a runt."""
    count = -((start - stop) // most)
    return [(start + (stop - start) * i // count, start + (stop - start) * (i + 1) // count) for i in range(count)]
