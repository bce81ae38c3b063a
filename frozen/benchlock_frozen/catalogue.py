"""The metrics as data, so that the compiler can check them without the code that computes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from benchlock_frozen.hashing import present

# What a scenario asks of a model, named after the spec keys that select it.
Form = Literal["choices", "contexts", "continuation", "generate", "generate with choices"]
TEXT_FORMS: tuple[Form, ...] = ("generate", "generate with choices")
LIKELIHOOD_FORMS: tuple[Form, ...] = ("choices", "contexts", "continuation")


@dataclass(frozen=True)
class Option:
    default: str | bool
    values: tuple[str | bool, ...]
    description: str


@dataclass(frozen=True)
class MetricInfo:
    description: str
    forms: tuple[Form, ...]
    options: Mapping[str, Option] = field(default_factory=dict)
    higher_is_better: bool = True
    is_share: bool = True  # a mean of credits between 0 and 1
    revision: int = 1  # raised whenever a metric's results change; part of the scoring hash


def _normalize(default: str) -> Option:
    return Option(default, ("none", "case", "words", "squad"), "How both texts are normalised first.")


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
        {
            "normalize": _normalize("case"),
            "whole_words": Option(True, (True, False), "Refuse a match inside a word or a number."),
        },
    ),
    "number_match": MetricInfo("The last number in the answer has a reference's value.", TEXT_FORMS),
    "token_f1": MetricInfo(
        "F1 of the words shared with the best reference.", TEXT_FORMS, {"normalize": _normalize("words")}
    ),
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
    pattern: str
    match: Literal["first", "last"] = "first"


@dataclass(frozen=True)
class Metric:
    """One use of a catalogue metric by a scenario."""

    name: str
    revision: int
    options: Mapping[str, str | bool] = field(default_factory=dict)  # those that differ from the default
    extract: Extract | None = None

    def record(self) -> dict[str, object]:
        return present(
            name=self.name,
            revision=self.revision,
            options=dict(sorted(self.options.items())) or None,
            extract=self.extract and vars(self.extract),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        extract = Extract(record["extract"]["pattern"], record["extract"]["match"]) if "extract" in record else None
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
