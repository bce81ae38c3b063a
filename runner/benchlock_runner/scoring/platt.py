"""Platt scaling: a logistic regression of being right on the logit of the confidence."""

import numpy as np

from benchlock_runner.scoring.metrics.registry import Floats

CLIP = 1e-12
RIDGE = 1e-9  # leaves the fit as it is, and keeps it defined where all confidences are equal
SETTLED = 1e-4  # Newton's next step would be about the square of this
MOST_STEPS = 30
MOST_WARM_STEPS = 6


def logits_of(confidences: Floats) -> Floats:
    clipped = np.clip(confidences, CLIP, 1 - CLIP)
    return np.log(clipped / (1 - clipped))


def rescaled(logits: Floats, line: Floats) -> Floats:
    """`line` is the slope and the intercept."""
    odds_against: Floats = np.exp(-np.clip(logits * line[0] + line[1], -500, 500))
    return 1 / (1 + odds_against)


class PlattFit:
    """An interval refits it a thousand times, so each fit starts from the unweighted one. scikit-learn's cannot."""

    def __init__(self, logits: Floats, right: Floats) -> None:
        self._logits, self._right = logits, right
        self._powers = np.stack([logits**2, logits, np.ones(len(logits))])
        self._start, self._is_settled = self._newton(np.zeros(2), np.ones(len(logits)), MOST_STEPS)

    def __call__(self, weights: Floats) -> Floats:
        """Where confidence sorts right from wrong without fault, the line only grows steeper, and is cut short."""
        if self._is_settled:
            line, is_settled = self._newton(self._start, weights, MOST_WARM_STEPS)
            if is_settled:
                return line
        return self._newton(np.zeros(2), weights, MOST_STEPS)[0]

    def _newton(self, line: Floats, weights: Floats, steps: int) -> tuple[Floats, bool]:
        for _ in range(steps):
            fitted = rescaled(self._logits, line)
            by_slope, by_intercept = self._powers[1:] @ (weights * (self._right - fitted)) - RIDGE * line
            squares, cross, ones = self._powers @ (weights * fitted * (1 - fitted)) + (RIDGE, 0, RIDGE)
            if (determinant := squares * ones - cross**2) <= 0:
                break
            step = np.array([ones * by_slope - cross * by_intercept, squares * by_intercept - cross * by_slope])
            line = line + step / determinant
            if abs(step).max() < SETTLED * determinant:
                return line, True
        return line, False
