"""What a metric is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = ""  # after `extract`
    logprobs: Sequence[float] = ()  # one per choice or context, where no text was generated
    greedy: Sequence[bool] = ()
    tokens: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class Credit:
    """A score is total value over total weight, which gives every metric an interval the same way."""

    value: float
    read: str | None  # what was taken as the answer; None if none could be
    weight: float = 1.0


UNPARSED = Credit(0.0, None)
Scorer = Callable[..., Credit]  # takes an Answer, a Reference and the metric's options
