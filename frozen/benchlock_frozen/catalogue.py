"""The metrics as data, so that the compiler can check them without the code that computes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from benchlock_frozen.hashing import present

# What a scenario asks of a model, named after the spec keys that select it.
Form = Literal["choices", "contexts", "continuation", "generate", "generate with choices"]
TEXT_FORMS: tuple[Form, ...] = ("generate", "generate with choices")
LIKELIHOOD_FORMS: tuple[Form, ...] = ("choices", "contexts", "continuation")
# An option of one of these kinds names a `reference` field, which must have that shape.
Shape = Literal["text field", "choice texts", "answers", "grades", "passages"]
Kind = Literal["choice", "text", "count", "number", "structure", Shape]
Range = tuple[float, float]
SHARE: Range = (0.0, 1.0)
BY_JUDGE = "judge"  # as a value of `entailment`


@dataclass(frozen=True)
class Option:
    default: object
    values: tuple[str | bool, ...]  # of a choice
    description: str
    kind: Kind = "choice"


@dataclass(frozen=True)
class MetricInfo:
    description: str
    forms: tuple[Form, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    higher_is_better: bool = True
    is_share: bool = True  # a mean of credits between 0 and 1
    revision: int = 1  # raised whenever a metric's results change; part of the scoring hash
    # What it needs of the gold: any `one` of its texts earns full marks, `all` are wanted, or `none` is read.
    gold: Literal["one", "all", "none"] = "one"
    is_judged: bool = False  # it asks another model
    fields: tuple[str, ...] = ()  # the `reference` fields that it reads, besides those that its options name


def flag(default: bool, description: str) -> Option:
    return Option(default, (True, False), description)


def _choice(description: str, *values: str) -> Option:
    return Option(values[0], values, description)


def _open(kind: Kind, description: str, default: object = None) -> Option:
    return Option(default, (), description, kind)


def _normalize(default: str) -> Option:
    return Option(default, ("none", "case", "words", "squad"), "How both texts are normalised first.")


_WHOLE_WORDS = flag(True, "Refuse a match inside a word or a number.")
_WANTED = {
    "of": _open("answers", "The field that lists the answers, each a text or a list of aliases. Default: the gold."),
    "drop_citations": flag(False, "Remove marks such as `[2]` from the answer first."),
}
_RANKING = {
    "k": _open("count", "Count the first k places alone. Default: all."),
    "relevance": _open("grades", "The field that maps each candidate's id to its grade.", "relevance"),
}
JUDGE_MODEL = {
    "model": _open("text", "The judge: a hub id, perhaps with `@revision`, a folder, or an API's name for it."),
    "engine": _choice("What runs the judge.", "transformers", "vllm", "openai", "anthropic", "google", "replay"),
    "chat": flag(True, "Send the judge messages. False for a model with no chat template."),
    "max_tokens": _open("count", "The longest reply.", 1024),
    "temperature": _open("number", "The judge's temperature.", 0),
}
_JUDGE = {
    **JUDGE_MODEL,
    "calls": _open(
        "structure", "Several prompts by name, in place of `prompt`. Formulas read each verdict by its name."
    ),
    "require": _open("structure", "A formula, or a list of them, that a readable verdict makes true."),
    "value": _open("structure", "The formula for the item's score.", "{{ verdict }}"),
    "range": _open("structure", "The lowest and the highest value.", list(SHARE)),
    "repeats": _open("count", "How often each prompt is put. The score is the mean.", 1),
    "fence": flag(True, "Set the response between two tags that it cannot hold."),
}
_CITATIONS = {
    "entailment": _open("text", "An NLI model, or `judge` to ask `model`."),
    "passages": _open("passages", "The field that lists the passages as the prompt numbers them.", "passages"),
    "split": _choice("What makes a statement: a sentence, or an entry between commas.", "sentences", "list"),
    "question": _open("text field", "A field whose text is put before each statement."),
    "max_citations": _open("count", "A statement's later marks are ignored.", 3),
    **JUDGE_MODEL,
}

CATALOGUE: Mapping[str, MetricInfo] = {
    "accuracy": MetricInfo(
        "The likeliest choice or context is gold, or the continuation is the greedy one.",
        (*LIKELIHOOD_FORMS, "generate with choices"),
    ),
    "accuracy_norm": MetricInfo(
        "Accuracy after dividing each log-probability by the choice's characters.", ("choices",)
    ),
    "exact_match": MetricInfo(
        "The answer equals a reference, outer whitespace apart.",
        TEXT_FORMS,
        {"normalize": _normalize("none")},
    ),
    "substring_match": MetricInfo(
        "A reference occurs in the answer.",
        TEXT_FORMS,
        {"normalize": _normalize("case"), "whole_words": _WHOLE_WORDS},
    ),
    "number_match": MetricInfo("The last number in the answer has a reference's value.", TEXT_FORMS),
    "token_f1": MetricInfo(
        "F1 of the words shared with the best reference.",
        TEXT_FORMS,
        {
            "normalize": _normalize("words"),
            "exact_yes_no": flag(False, "No partial credit if either text is yes, no or noanswer."),
        },
    ),
    "choice_match": MetricInfo(
        "The answer names the gold choice and no other: by its label alone, or by its label and its text.",
        ("generate with choices",),
        {"options": _open("choice texts", "The field that lists the text of each of `choices`.", "options")},
    ),
    "recall": MetricInfo(
        "The share of the wanted answers that occur in the answer.",
        TEXT_FORMS,
        {"normalize": _normalize("case"), "whole_words": _WHOLE_WORDS, **_WANTED},
        gold="all",
    ),
    "list_recall": MetricInfo(
        "The share of the wanted answers that equal an entry of a comma-separated list.",
        TEXT_FORMS,
        {"normalize": _normalize("words"), **_WANTED, "enough": _open("count", "So many answers earn full marks.")},
        gold="all",
    ),
    "list_precision": MetricInfo(
        "The share of a comma-separated list's entries that each equal another wanted answer.",
        TEXT_FORMS,
        {"normalize": _normalize("words"), **_WANTED},
        gold="all",
    ),
    "rouge": MetricInfo(
        "ROUGE against the best reference.",
        TEXT_FORMS,
        {
            "variant": _choice("`rougeLsum` takes each line as a sentence.", "rougeL", "rougeLsum", "rouge1", "rouge2"),
            "measure": _choice("Which statistic counts.", "f1", "recall", "precision"),
            "stem": flag(False, "Reduce English words with Porter's stemmer."),
            "tokens": _choice("What makes a token.", "unicode", "ascii", "characters"),
        },
    ),
    "ndcg": MetricInfo(
        "nDCG, with linear gain, of a ranking written as `3 > 1 > 2`.", TEXT_FORMS, _RANKING, gold="none"
    ),
    "reciprocal_rank": MetricInfo(
        "One over the place of a ranking's first id with a grade above 0.", TEXT_FORMS, _RANKING, gold="none"
    ),
    "citation_recall": MetricInfo(
        "The share of statements that their cited passages entail.",
        TEXT_FORMS,
        _CITATIONS,
        gold="none",
        is_judged=True,
    ),
    "citation_precision": MetricInfo(
        "The share of citations that help to entail their statement.",
        TEXT_FORMS,
        _CITATIONS,
        gold="none",
        is_judged=True,
    ),
    "judge": MetricInfo("Another model's verdict on the answer.", TEXT_FORMS, _JUDGE, gold="none", is_judged=True),
    "perplexity": MetricInfo(
        "exp(-total log-probability of the gold text / total units).",
        LIKELIHOOD_FORMS,
        {"per": Option("token", ("token", "word", "item"), "The unit.")},
        higher_is_better=False,
        is_share=False,
    ),
}


@dataclass(frozen=True)
class Extract:
    pattern: str | None = None
    match: Literal["first", "last"] = "first"
    after: str | None = None  # in place of a pattern: the answer is the rest of the line after this cue
    cued: Literal["always", "flat"] | None = None  # when the prompt itself ends with that cue
    or_whole: bool | None = None  # the whole output is scored too, and the better of the two counts


@dataclass(frozen=True)
class Metric:
    """One use of a catalogue metric by a scenario."""

    name: str
    revision: int
    options: Mapping[str, Any] = field(default_factory=dict)  # those that differ from the default
    extract: Extract | None = None

    @property
    def range(self) -> Range:
        low, high = self.options.get("range", SHARE) if self.name == "judge" else SHARE
        return float(low), float(high)

    def record(self) -> dict[str, object]:
        return present(
            name=self.name,
            revision=self.revision,
            options=dict(sorted(self.options.items())) or None,
            extract=self.extract and present(**vars(self.extract)),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        extract = Extract(**record["extract"]) if "extract" in record else None
        return cls(record["name"], record["revision"], record.get("options", {}), extract)


@dataclass(frozen=True)
class Aggregate:
    """A mean of scenarios' scores, as (scenario, metric), and of other aggregates, by name."""

    scores: tuple[tuple[str, str], ...]
    aggregates: tuple[str, ...]
    weight: Literal["equal", "size"]

    def record(self) -> dict[str, object]:
        return {"scores": sorted(self.scores), "aggregates": sorted(self.aggregates), "weight": self.weight}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        scores = tuple((scenario, metric) for scenario, metric in record["scores"])
        return cls(scores, tuple(record["aggregates"]), record["weight"])
