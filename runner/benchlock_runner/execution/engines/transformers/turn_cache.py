"""The keys and values of finished turns, kept in main memory for the turns that follow them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from benchlock_runner.execution.tokens.jobs import Tokens, common_prefix
from benchlock_runner.execution.tokens.prefix_tree import sort_key


@dataclass(eq=False)
class Stretch:
    """Consecutive tokens' keys and values, as [heads, tokens, width] for each of the walker's buffers."""

    tensors: Sequence[Tensor]
    devices: Sequence[Any]  # where they came from
    users: int = 0

    @classmethod
    def copy_of(cls, views: Sequence[Tensor]) -> Self:
        return cls([view.to("cpu", copy=True) for view in views], [view.device for view in views])

    @property
    def length(self) -> int:
        return self.tensors[0].shape[1]


@dataclass(frozen=True)
class Recall:
    """The first `length` tokens of a prompt need not be computed."""

    stretches: Sequence[Stretch]
    length: int

    def pieces(self, start: int) -> Iterator[tuple[int, list[Tensor]]]:
        """From position `start` on: each piece's position, and its tensors."""
        first = 0
        for stretch in self.stretches:
            low, high = max(start - first, 0), min(self.length - first, stretch.length)
            if low < high:
                yield first + low, [tensor[:, low:high] for tensor in stretch.tensors]
            first += stretch.length


class TurnCache:
    """The first turns to finish stay until they are used. Evicting them for later ones would leave none to use."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._held_tokens = 0
        self._turns: list[tuple[Tokens, Sequence[Stretch]]] = []

    def has_room(self, tokens: int, token_bytes: int) -> bool:
        return (self._held_tokens + tokens) * token_bytes <= self._most_bytes

    def keep(self, tokens: Tokens, stretches: Sequence[Stretch]) -> None:
        """A stretch that several turns share is held once."""
        self._turns.append((tokens, stretches))
        self._use(stretches, 1)

    def recall(self, prompts: Sequence[Tokens]) -> list[Recall | None]:
        """For each prompt, the kept turn that it shares most with. Its last token is left to give the logits.

        Turns are forgotten here, and their memory counts until each recall is released.
        """
        turns, self._turns = sorted(self._turns, key=lambda turn: sort_key(turn[0])), []
        keys = [sort_key(tokens) for tokens, _ in turns]
        recalls: list[Recall | None] = []
        for prompt in prompts:
            place = bisect_left(keys, sort_key(prompt)) if turns else 0
            neighbours = turns[max(place - 1, 0) : place + 1]
            found = (Recall(stretches, common_prefix(prompt[:-1], tokens)) for tokens, stretches in neighbours)
            best = max(found, key=lambda recall: recall.length, default=None)
            recalls.append(best if best and best.length else None)
            self._use(best.stretches if best and best.length else (), 1)
        for _, stretches in turns:
            self._use(stretches, -1)
        return recalls

    def release(self, recall: Recall) -> None:
        self._use(recall.stretches, -1)

    def clear(self) -> None:
        self._turns, self._held_tokens = [], 0

    def _use(self, stretches: Sequence[Stretch], change: int) -> None:
        for stretch in stretches:
            self._held_tokens += stretch.length * (bool(stretch.users + change) - bool(stretch.users))
            stretch.users += change
