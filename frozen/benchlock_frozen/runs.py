"""A run's folder: `run.json`, the responses, and the places of the files that stand beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from benchlock_frozen.documents import read_document, write_document
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.hashing import digest_of_set
from benchlock_frozen.responses import RESPONSE_SCHEMA, STATUSES, Response
from benchlock_frozen.scores import ITEM_SCORES, SCORES, VERDICTS
from benchlock_frozen.tables import frame_of, read_table, write_table

RUN = "run.json"
RESPONSES = "responses.parquet"
TIMINGS = "timings.json"
BENCHMARK = "benchmark"
ENTRIES = (BENCHMARK, RESPONSES, TIMINGS, VERDICTS, ITEM_SCORES, SCORES, RUN)
RESTORE_HINT = "repeat the run, which reuses cached responses, or restore it with `dvc pull`"


@dataclass(frozen=True)
class Provenance:
    """What produced a run's responses."""

    model: str
    engine: str
    model_commit: str | None = None
    model_hash: str | None = None  # of the content, for a model that is a local folder or file
    engine_version: str | None = None
    device: str | None = None
    dtype: str | None = None
    chat_template_hash: str | None = None
    chat_date: str | None = None
    added_tokens: Sequence[int] | None = None  # put before flat text: BOS, for a model that has one
    options: Mapping[str, Any] | None = None
    adapter: Mapping[str, str] | None = None  # its name, and its commit or content hash
    base_url: str | None = None
    served_by: Sequence[str] | None = None  # the models that an API says have answered
    generated_choices: bool = False  # whether choices were answered by writing a label


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    benchmark: str
    prompt_hash: str
    chat: bool
    provenance: Provenance
    counts: Mapping[str, int]  # instances by status
    response_hash: str

    @classmethod
    def open(cls, folder: Path) -> Self:
        keys = ("benchmark", "prompt_hash", "chat", "counts", "response_hash")
        run = read_document(folder / RUN, (*keys, "model", "engine"), RESTORE_HINT)
        provenance = Provenance(**{name: run[name] for name in Provenance.__match_args__ if name in run})
        return cls(folder=folder, provenance=provenance, **{key: run[key] for key in keys})

    def response_frame(self) -> pl.DataFrame:
        return read_table(self.folder / RESPONSES, RESPONSE_SCHEMA, RESTORE_HINT)

    def responses(self) -> list[Response]:
        rows = self.response_frame().to_dicts()
        responses = [Response.from_record(row) for row in rows]
        summaries = ("status", "text", "logprobs")
        consistent = all(
            row[key] == record.get(key)
            for row, record in zip(rows, map(Response.record, responses), strict=True)
            for key in summaries
        )
        if (
            not consistent
            or _counts(responses) != self.counts
            or digest_of_set(response.digest() for response in responses) != self.response_hash
        ):
            cause = "the responses do not match their hash: they were edited or damaged"
            raise BenchlockError(cause, RESTORE_HINT, self.folder / RESPONSES)
        return responses


def _counts(responses: Sequence[Response]) -> dict[str, int]:
    statuses = [response.status for response in responses]
    return {status: statuses.count(status) for status in STATUSES}


def write_run(
    folder: Path, benchmark: str, prompt_hash: str, chat: bool, provenance: Provenance, responses: Sequence[Response]
) -> None:
    write_table(folder / RESPONSES, frame_of((response.record() for response in responses), RESPONSE_SCHEMA))
    run = {
        "requires": [],
        "benchmark": benchmark,
        "prompt_hash": prompt_hash,
        "chat": chat,
        **vars(provenance),
        "counts": _counts(responses),
        "response_hash": digest_of_set(response.digest() for response in responses),
    }
    write_document(folder / RUN, run)
