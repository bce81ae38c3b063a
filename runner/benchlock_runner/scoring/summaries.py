"""From items' scores to a scenario's, and from scenarios' scores to an aggregate's."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import fmean

from benchlock_frozen.catalogue import SHARE, Metric, Range
from benchlock_frozen.plugins import metric_info
from benchlock_frozen.responses import Response
from benchlock_frozen.scores import Counts, Score
from benchlock_runner.scoring.estimates import Estimate
from benchlock_runner.scoring.items import ItemScore

LARGEST_EXPONENT = 700
SCALED_DIGITS = 12  # hides the rounding of the way to a share and back


@dataclass(frozen=True)
class Summary:
    score: Score
    estimate: Estimate  # of a score with a range, as a share of that range
    unjudged: float = 0.0  # the share that a judge gave no verdict on


def summarize(items: Sequence[ItemScore], responses: Sequence[Response], metric: Metric) -> Summary:
    """An unanswered item stays in the denominator and earns nothing. A loss has no worst value to give it."""
    counts = _counts(items, responses)
    estimate = _estimate(items, metric.range)
    answered = [item for item in items if item.is_answered]
    partial = _estimate(answered, metric.range).value if 0 < len(answered) < len(items) else None
    if metric_info(metric.name).is_share:
        return _bounded(estimate, counts, metric.range, (counts.unreadable + counts.judge_failed) / counts.n, partial)
    if len(answered) < len(items):
        return Summary(Score(None, None, None, counts, _exp(partial)), estimate)
    low, high = estimate.interval() or (None, None)
    return Summary(Score(_exp(estimate.value), _exp(low), _exp(high), counts), estimate)


def average(members: Sequence[Summary], by_size: bool) -> Summary:
    """The members have one range."""
    weights = [member.estimate.items if by_size else 1 for member in members]
    estimate = Estimate.mean([member.estimate for member in members], weights)
    counts = Counts(*map(sum, zip(*(astuple(member.score.counts) for member in members), strict=True)))
    return _bounded(estimate, counts, members[0].score.range, fmean([member.unjudged for member in members], weights))


def _bounded(estimate: Estimate, counts: Counts, span: Range, unjudged: float, partial: float | None = None) -> Summary:
    """A judge's failure is not the model's, so the interval also holds the case that those items were perfect."""

    def scaled(share: float) -> float:
        return share if span == SHARE else round(span[0] + share * (span[1] - span[0]), SCALED_DIGITS)

    low, high = estimate.share_interval()
    value, low, high = map(scaled, (estimate.value, low, min(1.0, high + unjudged)))
    score = Score(value, low, high, counts, None if partial is None else scaled(partial), span)
    return Summary(score, estimate, unjudged)


def _estimate(items: Sequence[ItemScore], span: Range) -> Estimate:
    shares = [(item.value - span[0]) / (span[1] - span[0]) for item in items]
    return Estimate.of([item.reference.group for item in items], shares, [item.weight for item in items])


def _exp(loss: float | None) -> float | None:
    return math.exp(loss) if loss is not None and loss < LARGEST_EXPONENT else None


def _counts(items: Sequence[ItemScore], responses: Sequence[Response]) -> Counts:
    outcomes = [item.outcome for item in items]
    return Counts(
        n=len(items),
        failed=outcomes.count("failed"),
        refused=outcomes.count("refused"),
        skipped=outcomes.count("skipped"),
        unparsed=outcomes.count("unparsed"),
        unreadable=outcomes.count("unreadable"),
        judge_failed=outcomes.count("judge_failed"),
        cut=sum(any(output.cut_tokens for output in response.outputs) for response in responses),
        at_limit=sum(any(output.finish_reason == "length" for output in response.outputs) for response in responses),
        unfinished_reasoning=sum(
            any(output.reasoning_finished is False for output in response.outputs) for response in responses
        ),
    )
