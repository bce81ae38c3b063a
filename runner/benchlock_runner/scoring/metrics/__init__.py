"""The catalogue's metrics: each turns one answer into its contribution to a score."""

from benchlock_runner.scoring.metrics import choices, citations, judge, rankings, recall, rouge, texts
from benchlock_runner.scoring.metrics.registry import SCORERS

__all__ = ["SCORERS", "choices", "citations", "judge", "rankings", "recall", "rouge", "texts"]
