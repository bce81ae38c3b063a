"""Scores with 95% intervals, in which the items of a group count as one draw."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

TAIL = 0.975


@dataclass(frozen=True)
class Estimate:
    """A ratio of sums, and how far each group pulls it. Pulls add, so means of estimates keep honest intervals."""

    value: float
    pulls: Mapping[str, float]
    items: int
    is_binomial: bool = False  # independent items, each right or wrong
    unseen_variance: float = 0.0  # of members that scored all or nothing, and so show none

    @classmethod
    def of(cls, groups: Sequence[str], values: Sequence[float], weights: Sequence[float]) -> Self:
        total = math.fsum(weights)
        value = math.fsum(values) / total
        residuals = (
            (group, (part - value * weight) / total)
            for group, part, weight in zip(groups, values, weights, strict=True)
        )
        pulls = _summed(residuals)
        return cls(value, pulls, len(values), len(pulls) == len(values) and set(values) <= {0.0, 1.0})

    @classmethod
    def mean(cls, members: Sequence["Estimate"], weights: Sequence[float]) -> Self:
        """A group that several scenarios share, such as one row under two prompts, is still one draw."""
        total = math.fsum(weights)
        weighted = list(zip(members, weights, strict=True))
        value = math.fsum(member.value * weight for member, weight in weighted) / total
        pulls = _summed(
            (group, pull * weight / total) for member, weight in weighted for group, pull in member.pulls.items()
        )
        unseen = math.fsum(member._variance_floor() * (weight / total) ** 2 for member, weight in weighted)
        items = sum(member.items for member in members)
        return cls(value, pulls, items, len(members) == 1 and members[0].is_binomial, unseen)

    def share_interval(self) -> tuple[float, float]:
        """Wilson's interval, at the number of independent items that would give the observed variance."""
        value, size, quantile = self.value, float(len(self.pulls)), NormalDist().inv_cdf(TAIL)
        variance = self._variance() + self.unseen_variance
        if not self.is_binomial and variance > 1e-24 and 0 < value < 1 and size > 1:
            size, quantile = value * (1 - value) / variance, self._student_quantile()
        spread = quantile**2 / size
        centre = (value + spread / 2) / (1 + spread)
        reach = math.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
        return max(0.0, min(value, centre - reach)), min(1.0, max(value, centre + reach))

    def interval(self) -> tuple[float, float] | None:
        if len(self.pulls) < 2:
            return None
        reach = self._student_quantile() * math.sqrt(self._variance())
        return self.value - reach, self.value + reach

    def _variance(self) -> float:
        groups = len(self.pulls)
        return math.fsum(pull**2 for pull in self.pulls.values()) * groups / (groups - 1) if groups > 1 else 0.0

    def _variance_floor(self) -> float:
        """Agresti and Coull's variance, with two successes and two failures added."""
        size = len(self.pulls) + 4
        return 2 / size * (1 - 2 / size) / size if self.value in (0, 1) else self.unseen_variance

    def _student_quantile(self) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(len(self.pulls) - 1, TAIL))


def _summed(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Exact sums, so that the order of items cannot move a last digit."""
    parts: dict[str, list[float]] = defaultdict(list)
    for group, value in pairs:
        parts[group].append(value)
    return {group: math.fsum(values) for group, values in parts.items()}
