"""A score over some of its items, such as those of one depth."""

import numpy as np
import polars as pl

from benchlock_frozen.credit import Unavailable
from benchlock_runner.comparison.item_rows import ItemRows
from benchlock_runner.comparison.scored_runs import ScoredRun, ScoreKey
from benchlock_runner.scoring.estimates import Estimate
from benchlock_runner.scoring.jackknife import jackknife


def subset_score(run: ScoredRun, key: ScoreKey, rows: pl.DataFrame) -> tuple[float | None, float | None, float | None]:
    """The value and, for a score with a range, its 95% interval. `rows` are some of that score's in `run.items`."""
    part = ItemRows(run.metric(key), rows.sort("id"))
    if part.value is None or not part.info.is_bounded:
        return part.value, None, None
    low, high = _estimate(part, part.value).share_interval()
    lowest = part.metric.range[0]
    return part.value, lowest + low * part.span, lowest + min(part.span, high * part.span + part.unjudged)


def _estimate(part: ItemRows, value: float) -> Estimate:
    groups = part.frame["group"].to_numpy()
    if part.info.pooling != "set":
        kept = part.weights != 0
        return Estimate.of(
            groups[kept].tolist(), (part.credits[kept] / part.span).tolist(), part.weights[kept].tolist()
        )

    def score(weights: np.ndarray) -> float:
        if (found := part.weighed(weights)) is None:
            raise Unavailable
        return found

    pulls = jackknife(score, value, groups.tolist(), part.metric.range) or {groups[0]: 0.0}
    shares = {group: pull / part.span for group, pull in pulls.items()}
    return Estimate(min(1.0, max(0.0, (value - part.metric.range[0]) / part.span)), shares, len(part))
