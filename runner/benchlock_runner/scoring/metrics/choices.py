"""Metrics for choices, whether weighed by their log-probabilities or written out."""

import re
from collections.abc import Sequence

from benchlock_frozen.credit import UNPARSED, Answer, Credit
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.references import Reference
from benchlock_runner.scoring.metrics.registry import scorer
from benchlock_runner.scoring.normalizers import NORMALIZERS


def _likeliest(scores: Sequence[float], reference: Reference) -> Credit:
    """The first of equally likely choices wins."""
    best = max(range(len(scores)), key=lambda index: scores[index])
    return Credit(
        float(best in (reference.gold_index or ())), reference.choices[best] if reference.choices else str(best)
    )


def _named_choice(text: str, reference: Reference) -> Credit:
    for normalize in (NORMALIZERS["none"], NORMALIZERS["words"]):
        named = {choice for choice in reference.choices or () if normalize(choice) == normalize(text)}
        if len(named) == 1:
            return Credit(float(named <= set(reference.gold)), named.pop())
    return UNPARSED


def _needed(values: Sequence[object], what: str, reference: Reference) -> None:
    if not values:
        raise BenchlockError(
            f"the response to {reference.id} lacks `{what}`, which a metric needs", "add it to the replay file"
        )


@scorer("accuracy")
def accuracy(answer: Answer, reference: Reference) -> Credit:
    if not answer.logprobs:
        return _named_choice(answer.text, reference)
    if reference.gold_index is not None:
        return _likeliest(answer.logprobs, reference)
    _needed(answer.greedy, "greedy", reference)
    return Credit(float(answer.greedy[0]), "greedy" if answer.greedy[0] else "not greedy")


@scorer("accuracy_norm")
def accuracy_norm(answer: Answer, reference: Reference) -> Credit:
    pairs = zip(answer.logprobs, reference.choices or (), strict=True)
    return _likeliest([logprob / len(choice) for logprob, choice in pairs], reference)


@scorer("perplexity")
def perplexity(answer: Answer, reference: Reference, per: str) -> Credit:
    """Gives the loss in nats; it is exponentiated once the items are pooled."""
    index = reference.gold_index[0] if reference.gold_index else 0
    if per == "token":
        _needed(answer.tokens, "continuation_tokens", reference)
    text = reference.choices[index] if reference.choices else reference.gold[0]
    units = answer.tokens[index] if per == "token" else max(1, len(text.split())) if per == "word" else 1
    return Credit(-answer.logprobs[index], "", units)


@scorer("choice_match")
def choice_match(answer: Answer, reference: Reference, options: str) -> Credit:
    words, case = NORMALIZERS["words"], NORMALIZERS["case"]
    lines, text = set(map(words, answer.text.splitlines())), " ".join(case(answer.text).split())

    def is_named(label: str, option: object) -> bool:
        spelt = re.escape(" ".join(case(str(option)).split()).rstrip("."))
        return words(label) in lines or bool(re.search(rf"(?<!\w){re.escape(case(label))}[.):*]+ ?{spelt}(?!\w)", text))

    pairs = zip(reference.choices or (), reference.fields[options], strict=True)
    named = [label for label, option in pairs if is_named(label, option)]
    return Credit(float(named[0] in reference.gold), named[0]) if len(named) == 1 else UNPARSED
