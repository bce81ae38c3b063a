"""An answer whose lines must follow the reference's."""

from typing import Any

from benchlock_frozen.credit import UNPARSED, Answer, Credit
from benchlock_frozen.references import Reference
from benchlock_runner.scoring.metrics.registry import scorer
from benchlock_runner.scoring.steps import StepRule, between_tags


@scorer("line_match")
def line_match(answer: Answer, reference: Reference, tag: str | None, partial: bool, **reading: Any) -> Credit:
    rule, text = StepRule(**reading), between_tags(answer.text, tag)
    if text is None or not (steps := rule.steps(text)):
        return UNPARSED

    def credit(gold: str) -> float:
        wanted = rule.steps(between_tags(gold, tag) or gold)
        followed = rule.followed(steps, wanted)
        return followed / len(wanted) if partial and wanted else float(followed == len(wanted) == len(steps))

    return Credit(max(map(credit, reference.gold)), "\n".join(steps))
