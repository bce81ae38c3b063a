"""The functions behind the catalogue's names."""

from collections.abc import Callable

from benchlock_frozen.credit import Scorer

# By name and revision. An old revision stays here, so that benchmarks frozen with it still score.
SCORERS: dict[tuple[str, int], Scorer] = {}


def scorer(name: str, revision: int = 1) -> Callable[[Scorer], Scorer]:
    return lambda function: SCORERS.setdefault((name, revision), function)
