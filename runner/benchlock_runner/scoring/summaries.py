"""From items' scores to a scenario's, and from scenarios' scores to an aggregate's."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from benchlock_frozen.responses import Response
from benchlock_frozen.scores import Counts, Score
from benchlock_runner.scoring.estimates import Estimate
from benchlock_runner.scoring.items import ItemScore

LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Summary:
    score: Score
    estimate: Estimate


def summarize(items: Sequence[ItemScore], responses: Sequence[Response], is_share: bool) -> Summary:
    """An unanswered item stays in the denominator and earns nothing. A loss has no worst value to give it."""
    counts = _counts(items, responses)
    estimate = _estimate(items)
    answered = [item for item in items if item.is_answered]
    partial = _estimate(answered).value if 0 < len(answered) < len(items) else None
    if is_share:
        return Summary(Score(estimate.value, *estimate.share_interval(), counts, partial), estimate)
    if len(answered) < len(items):
        return Summary(Score(None, None, None, counts, _exp(partial)), estimate)
    low, high = estimate.interval() or (None, None)
    return Summary(Score(_exp(estimate.value), _exp(low), _exp(high), counts), estimate)


def average(members: Sequence[Summary], by_size: bool) -> Summary:
    estimate = Estimate.mean(
        [member.estimate for member in members], [member.estimate.items if by_size else 1 for member in members]
    )
    counts = Counts(*map(sum, zip(*(astuple(member.score.counts) for member in members), strict=True)))
    return Summary(Score(estimate.value, *estimate.share_interval(), counts), estimate)


def _estimate(items: Sequence[ItemScore]) -> Estimate:
    return Estimate.of(
        [item.reference.group for item in items], [item.value for item in items], [item.weight for item in items]
    )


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
        cut=sum(any(output.cut_tokens for output in response.outputs) for response in responses),
        at_limit=sum(any(output.finish_reason == "length" for output in response.outputs) for response in responses),
        unfinished_reasoning=sum(
            any(output.reasoning_finished is False for output in response.outputs) for response in responses
        ),
    )
