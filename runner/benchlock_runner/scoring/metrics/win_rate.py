"""A judge's choice between the answer and a baseline's."""

from typing import Any

from benchlock_frozen.credit import Answer, Credit, Unavailable
from benchlock_frozen.judges import PAIRWISE, WIN_RATE, baseline_replies
from benchlock_frozen.references import Reference
from benchlock_runner.scoring.hearings import Hearing
from benchlock_runner.scoring.metrics.registry import scorer
from benchlock_runner.scoring.pairs import decide, earned
from benchlock_runner.scoring.questions import call_name, stored_rubric


@scorer(WIN_RATE)
def win_rate(answer: Answer, reference: Reference, hearing: Hearing, **options: Any) -> Credit:
    if options["baseline"] is None:
        raise Unavailable("it needs an opponent: `benchlock battle RUN --baseline RUN`")
    own = [*answer.earlier, answer.text]
    other = baseline_replies(reference.fields[options["baseline"]], len(own))
    assert other is not None  # the compiler saw to it
    name = call_name(reference, hearing.metric, PAIRWISE, len(own))
    calls = [name.replace(PAIRWISE, order) for order in ("first", "second")]
    decision = decide(hearing, stored_rubric(reference, hearing.metric, name), own, other, options, calls)
    return Credit(earned(decision.result, options["ties"]), str(decision))
