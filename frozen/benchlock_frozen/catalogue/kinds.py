"""What a catalogue entry says of a metric and of its options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# What a scenario asks of a model, named after the spec keys that select it.
Form = Literal["choices", "contexts", "continuation", "generate", "generate with choices", "text"]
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


def one_of(description: str, *values: str) -> Option:
    return Option(values[0], values, description)


def open_option(kind: Kind, description: str, default: object = None) -> Option:
    return Option(default, (), description, kind)
