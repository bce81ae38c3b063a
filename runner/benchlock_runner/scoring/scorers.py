"""The catalogue's metrics: each turns one answer into its contribution to a score."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.numerals import last_number
from benchlock_frozen.references import Reference
from benchlock_frozen.words import stands_alone
from benchlock_runner.scoring.normalizers import NORMALIZERS


@dataclass(frozen=True, slots=True)
class Answer:
    text: str | None = None  # after `extract`
    logprobs: Sequence[float] = ()
    greedy: Sequence[bool] = ()
    tokens: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class Verdict:
    """A score is total value over total weight, which gives every metric an interval the same way."""

    value: float
    read: str | None  # what was taken as the answer; None if none could be
    weight: float = 1.0


UNPARSED = Verdict(0.0, None)
Scorer = Callable[..., Verdict]
# By name and revision. An old revision stays here, so that benchmarks frozen with it still score.
SCORERS: dict[tuple[str, int], Scorer] = {}


def scorer(name: str, revision: int = 1) -> Callable[[Scorer], Scorer]:
    return lambda function: SCORERS.setdefault((name, revision), function)


def _likeliest(scores: Sequence[float], reference: Reference) -> Verdict:
    """The first of equally likely choices wins."""
    best = max(range(len(scores)), key=lambda index: scores[index])
    return Verdict(
        float(best in (reference.gold_index or ())), reference.choices[best] if reference.choices else str(best)
    )


def _named_choice(text: str, reference: Reference) -> Verdict:
    for normalize in (NORMALIZERS["none"], NORMALIZERS["words"]):
        named = {choice for choice in reference.choices or () if normalize(choice) == normalize(text)}
        if len(named) == 1:
            return Verdict(float(named <= set(reference.gold)), named.pop())
    return UNPARSED


def _needed(values: Sequence[object], what: str, reference: Reference) -> None:
    if not values:
        raise BenchlockError(
            f"the response to {reference.id} lacks `{what}`, which a metric needs", "add it to the replay file"
        )


@scorer("accuracy")
def accuracy(answer: Answer, reference: Reference) -> Verdict:
    if answer.text is not None:
        return _named_choice(answer.text, reference)
    if reference.gold_index is not None:
        return _likeliest(answer.logprobs, reference)
    _needed(answer.greedy, "greedy", reference)
    return Verdict(float(answer.greedy[0]), "greedy" if answer.greedy[0] else "not greedy")


@scorer("accuracy_norm")
def accuracy_norm(answer: Answer, reference: Reference) -> Verdict:
    pairs = zip(answer.logprobs, reference.choices or (), strict=True)
    return _likeliest([logprob / len(choice) for logprob, choice in pairs], reference)


@scorer("perplexity")
def perplexity(answer: Answer, reference: Reference, per: str) -> Verdict:
    """Gives the loss in nats; it is exponentiated once the items are pooled."""
    index = reference.gold_index[0] if reference.gold_index else 0
    if per == "token":
        _needed(answer.tokens, "continuation_tokens", reference)
    text = reference.choices[index] if reference.choices else reference.gold[0]
    units = answer.tokens[index] if per == "token" else max(1, len(text.split())) if per == "word" else 1
    return Verdict(-answer.logprobs[index], "", units)


def _best(answer: Answer, reference: Reference, normalize: str, compare: Callable[[str, str], float]) -> Verdict:
    """Against the best reference. A blank answer or reference never earns credit."""
    text, normalized = (answer.text or "").strip(), NORMALIZERS[normalize]
    credits = [compare(normalized(text), normalized(gold)) for gold in reference.gold if text and gold.strip()]
    return Verdict(float(max(credits, default=0)), text)


@scorer("exact_match")
def exact_match(answer: Answer, reference: Reference, normalize: str) -> Verdict:
    return _best(answer, reference, normalize, lambda text, gold: text == gold)


@scorer("substring_match")
def substring_match(answer: Answer, reference: Reference, normalize: str, whole_words: bool) -> Verdict:
    def occurs(text: str, gold: str) -> bool:
        return stands_alone(gold, text) if whole_words else bool(gold) and gold in text

    return _best(answer, reference, normalize, occurs)


@scorer("token_f1")
def token_f1(answer: Answer, reference: Reference, normalize: str) -> Verdict:
    return _best(answer, reference, normalize, lambda text, gold: _f1(text.split(), gold.split()))


def _f1(words: Sequence[str], gold: Sequence[str]) -> float:
    shared = (Counter(words) & Counter(gold)).total()
    return 2 * shared / (len(words) + len(gold)) if shared else 0.0


@scorer("number_match")
def number_match(answer: Answer, reference: Reference) -> Verdict:
    if (found := last_number(answer.text or "")) is None:
        return UNPARSED
    written, value = found
    return Verdict(float(any(gold[1] == value for gold in map(last_number, reference.gold) if gold)), written)
