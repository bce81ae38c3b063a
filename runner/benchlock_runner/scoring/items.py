"""One metric applied to one response: its samples, its `extract`, and what became of it."""

from dataclasses import dataclass
from typing import Literal

from benchlock_frozen.catalogue import CATALOGUE, Metric
from benchlock_frozen.credit import UNPARSED, Answer, Credit, Scorer
from benchlock_frozen.documents import UPGRADE_HINT
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.judges import with_defaults
from benchlock_frozen.plugins import custom_metric, metric_info
from benchlock_frozen.references import Reference
from benchlock_frozen.responses import Output, Response
from benchlock_runner.scoring.extraction import extracted
from benchlock_runner.scoring.hearings import Hearing, RepeatedCredit, Unjudged, VerdictBook
from benchlock_runner.scoring.metrics import SCORERS
from benchlock_runner.scoring.written_labels import check_label_metric, label_credit

Outcome = Literal["ok", "unparsed", "failed", "refused", "skipped", "unreadable", "judge_failed"]


@dataclass(frozen=True, slots=True)
class ItemScore:
    reference: Reference
    outcome: Outcome
    value: float
    weight: float = 1.0
    read: str | None = None  # from the first sample; or why a judge gave no verdict
    repeats: tuple[tuple[float | None, ...], ...] = ()  # a judge's values for each sample

    @property
    def is_answered(self) -> bool:
        return self.outcome in ("ok", "unparsed")


class ItemScorer:
    def __init__(self, metric: Metric, chat: bool = False, book: VerdictBook | None = None, label: str = "") -> None:
        """`chat` is the run's. A judged metric needs `book`, and its `label` in the scenario."""
        self._score = _scorer(metric)
        self._metric = metric
        self._options = with_defaults(metric)
        self._lowest = metric.range[0]
        self._chat = chat
        self._book = book if metric_info(metric.name).is_judged else None
        self._label = label

    def __call__(self, response: Response, reference: Reference) -> ItemScore:
        if (status := response.status) != "ok":
            return ItemScore(reference, status, self._lowest)
        try:
            credits = self._credits(response, reference)
        except Unjudged as fault:
            return ItemScore(reference, fault.outcome, self._lowest, read=str(fault))
        outcome: Outcome = "unparsed" if any(credit.read is None for credit in credits) else "ok"
        value = sum(self._lowest if credit.read is None else credit.value for credit in credits) / len(credits)
        repeats = tuple(credit.repeats for credit in credits if isinstance(credit, RepeatedCredit))
        return ItemScore(reference, outcome, value, credits[0].weight, credits[0].read, repeats)

    def _credits(self, response: Response, reference: Reference) -> list[Credit]:
        if response.outputs[0].labels:
            check_label_metric(self._metric.name, reference.scenario)
            return [label_credit(response.outputs[0], reference)]
        if (logprobs := response.logprobs) is not None:
            greedy = [value for output in response.outputs for value in output.greedy or ()]
            tokens = [value for output in response.outputs for value in output.continuation_tokens or ()]
            return [self._score(Answer("", logprobs, greedy, tokens), reference, **self._options)]
        credits, faults = [], []
        for output in response.outputs:  # to the end, so that all samples reach the judge in one round
            try:
                credits.append(self._text_credit(output, reference))
            except Unjudged as fault:
                faults.append(fault)
        if faults:
            raise max(faults, key=lambda fault: fault.outcome == "judge_failed")
        return credits

    def _text_credit(self, output: Output, reference: Reference) -> Credit:
        if output.reasoning_finished is False or output.text is None:
            return UNPARSED
        texts: list[str | None] = [output.text]
        if extract := self._metric.extract:
            texts = [extracted(output.text, extract, self._chat, reference.id), *(texts if extract.or_whole else ())]
        hearing = {"hearing": Hearing(self._book, reference, self._label, output.sample)} if self._book else {}
        credits = (
            self._score(Answer(text), reference, **hearing, **self._options) for text in texts if text is not None
        )
        return max(credits, key=lambda credit: (credit.read is not None, credit.value), default=UNPARSED)


def _scorer(metric: Metric) -> Scorer:
    info = metric_info(metric.name)
    has_options = metric.options.keys() <= info.options.keys()
    if metric.name not in CATALOGUE:
        if info.revision == metric.revision and has_options:
            return custom_metric(metric.name)
        cause = f"the installed metric {metric.name} is not the one that the benchmark was compiled with"
        raise BenchlockError(cause, f"install its revision {metric.revision}, or compile the benchmark again")
    if (metric.name, metric.revision) in SCORERS and has_options:
        return SCORERS[metric.name, metric.revision]
    raise BenchlockError(f"this release lacks revision {metric.revision} of the metric {metric.name}", UPGRADE_HINT)
