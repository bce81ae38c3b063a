"""`responses.parquet`: what a model answered, per instance, request and sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import polars as pl

from benchlock_frozen.hashing import digest, present

Status = Literal["ok", "refused", "skipped", "failed"]
STATUSES: tuple[Status, ...] = get_args(Status)  # a response has the last that any of its outputs has
FinishReason = Literal["end", "stop", "length", "refusal", "filtered"]

_OUTPUT = pl.Struct(
    {
        "request": pl.Int64(),
        "sample": pl.Int64(),
        "status": pl.String(),
        "error": pl.String(),
        "text": pl.String(),
        "raw_text": pl.String(),
        "reasoning": pl.String(),
        "reasoning_finished": pl.Boolean(),
        "finish_reason": pl.String(),
        "logprobs": pl.List(pl.Float64()),
        "greedy": pl.List(pl.Boolean()),
        "continuation_tokens": pl.List(pl.Int64()),
        "prompt_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "cut_tokens": pl.Int64(),
        "refusal": pl.String(),
        "labels": pl.List(pl.String()),
        "served_by": pl.String(),
    }
)
_HASHED_FIELDS = [field.name for field in _OUTPUT.fields[:18]]
RESPONSE_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "scenario": pl.String(),
        "status": pl.String(),
        "text": pl.String(),
        "logprobs": pl.List(pl.Float64()),
        "error": pl.String(),
        "outputs": pl.List(_OUTPUT),
    }
)


@dataclass(frozen=True, slots=True)
class Output:
    """The answer to one sample of one request."""

    request: int = 0
    sample: int = 0
    status: Status = "ok"
    error: str | None = None
    text: str | None = None  # the final answer: after any reasoning, before the first stop string
    raw_text: str | None = None
    reasoning: str | None = None
    reasoning_finished: bool | None = None
    finish_reason: FinishReason | None = None
    logprobs: list[float] | None = None  # these three hold one value per continuation
    greedy: list[bool] | None = None
    continuation_tokens: list[int] | None = None
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    cut_tokens: int | None = None  # prompt tokens removed to fit the model
    refusal: str | None = None  # what the provider said instead of answering
    labels: list[str] | None = None  # if the model was asked to write a choice's label: each choice's
    served_by: str | None = None  # the model that an API says has answered

    def record(self) -> dict[str, object]:
        return present(**{name: getattr(self, name) for name in self.__match_args__})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{name: record[name] for name in cls.__match_args__ if name in record})


@dataclass(frozen=True, slots=True)
class Response:
    id: str
    scenario: str
    outputs: tuple[Output, ...]

    @property
    def status(self) -> Status:
        return max((output.status for output in self.outputs), key=STATUSES.index)

    @property
    def logprobs(self) -> list[float] | None:
        """One value per choice, or per context."""
        if self.status != "ok":
            return None
        return [value for output in self.outputs for value in output.logprobs or ()] or None

    def record(self) -> dict[str, object]:
        last_request = self.outputs[-1].request
        return present(
            id=self.id,
            scenario=self.scenario,
            status=self.status,
            text=next(output.text for output in self.outputs if output.request == last_request),
            logprobs=self.logprobs,
            error=next((output.error for output in self.outputs if output.error), None),
            outputs=[output.record() for output in self.outputs],
        )

    def digest(self) -> str:
        """Covers the fields of format 1 alone, so that a release which lacks a later field can still check it."""
        outputs = [present(**{name: getattr(output, name) for name in _HASHED_FIELDS}) for output in self.outputs]
        return digest([self.id, self.scenario, outputs])

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(record["id"], record["scenario"], tuple(map(Output.from_record, record["outputs"])))
