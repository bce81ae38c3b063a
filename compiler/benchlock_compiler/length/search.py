"""Finding how much fits, in few trials."""

from collections.abc import Callable
from itertools import count

MOST_GROWTH = 64
GUESSES = 10  # after these, the sizes are evidently uneven, and every second trial doubles or halves


def most_that_fit(size: Callable[[int], int], budget: int, available: Callable[[int], int], first: int) -> int:
    """An amount that fits, and either is all there is or would not fit with one more. Zero must fit.

    `available` lowers an amount to what there is. Trials are aimed by the sizes seen so far, starting at `first`.
    """
    empty = size(0)
    low, low_size = 0, empty
    high, high_size = 0, 0  # none is known while it is 0
    for trial in count():
        is_cautious = trial >= GUESSES and trial % 2
        room = budget + 0.5 - low_size
        if high:
            step = (high - low) * (0.5 if is_cautious else room / (high_size - low_size))
            amount = min(low + max(1, int(step)), high - 1)
        elif low:
            step = low if is_cautious else room * low / max(1, low_size - empty)
            amount = available(low + max(1, min(int(step), MOST_GROWTH * low)))
        else:
            amount = available(max(1, first))
        if amount <= low:
            break
        if (found := size(amount)) <= budget:
            low, low_size = amount, found
        else:
            high, high_size = amount, found
    return low
