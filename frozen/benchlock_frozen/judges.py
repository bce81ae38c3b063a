"""How a frozen metric names its judge and keeps its rubrics. There is no room in it for an address or a key."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from benchlock_frozen.catalogue import BY_JUDGE, Metric
from benchlock_frozen.plugins import metric_info

NLI = "nli"  # stands for the engine of an entailment model
SOLE_CALL = "verdict"  # the name of a metric's own `prompt`
Message = Literal["system", "prompt"]
MESSAGES: tuple[Message, ...] = ("system", "prompt")


@dataclass(frozen=True)
class JudgeModel:
    engine: str
    model: str

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        if options.get("entailment", BY_JUDGE) != BY_JUDGE:
            return cls(NLI, options["entailment"])
        return cls(options["engine"], options["model"])

    @property
    def is_local(self) -> bool:
        """Whether its weights are a folder's or the hub's."""
        return self.engine in (NLI, "transformers", "vllm")

    @property
    def is_remote(self) -> bool:
        return not self.is_local and self.engine != "replay"

    @property
    def hub_name(self) -> tuple[str, str | None]:
        """A local judge's name and revision."""
        name, _, revision = (
            (self.model, "", "") if Path(self.model).expanduser().is_dir() else self.model.partition("@")
        )
        return name, revision or None


@dataclass(frozen=True)
class Parse:
    """Where a reply holds its verdict."""

    match: Literal["first", "last"] = "last"
    pattern: str | None = None  # None: in a JSON object


def with_defaults(metric: Metric) -> dict[str, Any]:
    return {name: option.default for name, option in metric_info(metric.name).options.items()} | dict(metric.options)


def judge_of(metric: Metric) -> JudgeModel | None:
    return JudgeModel.of(with_defaults(metric)) if metric_info(metric.name).is_judged else None


def judges_of(metrics: Iterable[Metric]) -> list[JudgeModel]:
    return list(dict.fromkeys(filter(None, map(judge_of, metrics))))


def rubric_field(label: str, call: str, message: Message) -> str:
    """Where a reference keeps a rendered rubric: as a list of the texts before, between and after the response."""
    return f"{label}.{call}.{message}"
