"""The kinds of source, and the row that each of them yields."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from benchlock_compiler.spec.tree import Place
from benchlock_compiler.user_code import Function
from benchlock_frozen.errors import BenchlockError


class Row(NamedTuple):
    fields: dict[str, Any]
    origin: str  # for messages: "questions.csv:12"


@contextmanager
def naming(row: Row) -> Iterator[None]:
    """Say in each problem which row it arose from."""
    try:
        yield
    except BenchlockError as error:
        raise BenchlockError.of(replace(p, cause=f"{p.cause} (in {row.origin})") for p in error.problems) from None


@dataclass(frozen=True)
class Layout:
    """How to find rows in a file."""

    format: str | None = None
    member: str | None = None
    path: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    columns: Sequence[str] | None = None
    skip_lines: int | None = None
    types: Mapping[str, str] | None = None
    rows: Literal["line", "numbered", "paragraph", "file"] | None = None


@dataclass(frozen=True)
class _Source:
    place: Place
    _: KW_ONLY
    transform: Function | None = None


@dataclass(frozen=True)
class FileSource(_Source):
    patterns: tuple[str, ...]
    layout: Layout


@dataclass(frozen=True)
class HubSource(_Source):
    dataset: str
    config: str | None
    split: str
    revision: str | None
    files: tuple[str, ...] = ()  # read as the split, in place of those that the dataset lists


@dataclass(frozen=True)
class UrlSource(_Source):
    url: str
    sha256: str | None
    layout: Layout


@dataclass(frozen=True)
class FolderSource(_Source):
    url: str  # ends in a slash
    checksums: Path
    layout: Layout


@dataclass(frozen=True)
class GeneratorSource(_Source):
    name: str
    count: int
    options: Mapping[str, Any]
    seed: int
    role: str = "row"  # keys the draws, so that generated shots are not the generated items


@dataclass(frozen=True)
class InlineSource(_Source):
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class FunctionSource(_Source):
    function: Function
    options: Mapping[str, Any]
    split: str | None


Source = FileSource | HubSource | UrlSource | FolderSource | GeneratorSource | InlineSource | FunctionSource
