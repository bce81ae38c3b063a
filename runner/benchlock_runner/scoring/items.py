"""One metric applied to one response: its samples, its `extract`, and what became of it."""

from dataclasses import dataclass
from typing import Literal

import regex

from benchlock_frozen.catalogue import CATALOGUE, Extract, Metric
from benchlock_frozen.documents import UPGRADE_HINT
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.references import Reference
from benchlock_frozen.responses import Output, Response
from benchlock_runner.scoring.scorers import SCORERS, UNPARSED, Answer, Verdict
from benchlock_runner.scoring.written_labels import check_label_metric, label_verdict

REGEX_SECONDS = 10
Outcome = Literal["ok", "unparsed", "failed", "refused", "skipped"]


@dataclass(frozen=True, slots=True)
class ItemScore:
    reference: Reference
    outcome: Outcome
    value: float = 0.0
    weight: float = 1.0
    read: str | None = None  # from the first sample

    @property
    def is_answered(self) -> bool:
        return self.outcome in ("ok", "unparsed")


class ItemScorer:
    def __init__(self, metric: Metric) -> None:
        info = CATALOGUE.get(metric.name)
        if (
            info is None
            or (metric.name, metric.revision) not in SCORERS
            or not metric.options.keys() <= info.options.keys()
        ):
            raise BenchlockError(
                f"this release lacks revision {metric.revision} of the metric {metric.name}", UPGRADE_HINT
            )
        self._score = SCORERS[metric.name, metric.revision]
        self._options = {name: option.default for name, option in info.options.items()} | dict(metric.options)
        self._extract = metric.extract
        self._name = metric.name

    def __call__(self, response: Response, reference: Reference) -> ItemScore:
        if (status := response.status) != "ok":
            return ItemScore(reference, status)
        if response.outputs[0].labels:
            check_label_metric(self._name, reference.scenario)
            verdicts = [label_verdict(response.outputs[0], reference)]
        elif (logprobs := response.logprobs) is None:
            verdicts = [self._text_verdict(output, reference) for output in response.outputs]
        else:
            greedy = [value for output in response.outputs for value in output.greedy or ()]
            tokens = [value for output in response.outputs for value in output.continuation_tokens or ()]
            verdicts = [self._score(Answer(None, logprobs, greedy, tokens), reference, **self._options)]
        outcome: Outcome = "unparsed" if any(verdict.read is None for verdict in verdicts) else "ok"
        value = sum(verdict.value for verdict in verdicts) / len(verdicts)
        return ItemScore(reference, outcome, value, verdicts[0].weight, verdicts[0].read)

    def _text_verdict(self, output: Output, reference: Reference) -> Verdict:
        text = None if output.reasoning_finished is False else output.text
        if text is not None and self._extract:
            text = _extracted(text, self._extract, reference.id)
        return UNPARSED if text is None else self._score(Answer(text), reference, **self._options)


def _extracted(text: str, extract: Extract, instance_id: str) -> str | None:
    try:
        matches = list(regex.finditer(extract.pattern, text, timeout=REGEX_SECONDS))
    except TimeoutError:
        cause = f"the pattern {extract.pattern!r} ran for {REGEX_SECONDS} seconds on the response to {instance_id}"
        raise BenchlockError(cause, "avoid nested repetition such as (a+)+") from None
    # A pattern like `(.*)` also matches nothing at the very end, which is never the answer.
    matches = [match for match in matches if match[0]]
    if not matches:
        return None
    match = matches[-1 if extract.match == "last" else 0]
    return str(next((group for group in match.groups() if group is not None), match[0]))
