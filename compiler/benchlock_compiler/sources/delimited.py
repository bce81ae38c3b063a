"""CSV and TSV. Every cell stays text unless its column declares a type."""

import csv
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from benchlock_compiler.sources.model import Layout, Row
from benchlock_frozen.errors import BenchlockError, shorten, suggest

_DELIMITERS = ",;\t|"
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "yes": True, "no": False}
_ABOVE_HEADER = "if the header is not the first line, set `skip_lines`; if there is none, set `columns`"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_TYPES: Mapping[str, Callable[[str], Any]] = {
    "int": int,
    "float": _finite,
    "bool": lambda text: _BOOLEANS[text.strip().lower()],
    "json": json.loads,
}


def delimited_rows(lines: Iterable[str], name: str, layout: Layout, is_tsv: bool) -> Iterator[Row]:
    records = _records(iter(lines), name, layout, is_tsv)
    header_line, header = (0, list(layout.columns)) if layout.columns else next(records, (1, []))
    header = [cell.strip() for cell in header]
    _check_header(header, name, header_line or None, layout)
    named = [cell for cell in header if cell]
    for line, cells in records:
        if len(cells) != len(header):
            hint = f"put quotes around a cell that holds the delimiter, or set `delimiter`; {_ABOVE_HEADER}"
            cause = f"the row has {len(cells)} fields, but the header has {len(header)}: {', '.join(header)[:200]}"
            raise BenchlockError(cause, hint, name, line)
        if cells == header and not layout.columns:
            raise BenchlockError("the header appears again among the rows", "remove that line", name, line)
        fields: dict[str, Any] = dict(zip(header, cells, strict=True))
        if len(named) < len(header):
            fields = _without_blank_columns(header, cells, name, line)
        for column, kind in (layout.types or {}).items():
            fields[column] = _typed(fields[column], column, kind, name, line)
        yield Row(fields, f"{name}:{line}")


def _records(lines: Iterator[str], name: str, layout: Layout, is_tsv: bool) -> Iterator[tuple[int, list[str]]]:
    """Each non-blank record with the line on which it starts."""
    skipped, delimiter = 0, layout.delimiter
    for first in lines:
        if skipped >= (layout.skip_lines or 0) and first.strip():
            if not (first.startswith("sep=") and len(first.rstrip("\n")) == len("sep=;")):
                break
            delimiter = delimiter or first[len("sep=")]  # Excel's way of naming it
        skipped += 1
    else:
        return
    delimiter = delimiter or ("\t" if is_tsv else _detect_delimiter(first, name, skipped + 1))
    csv.field_size_limit(2**31 - 1)
    quoting: Any = csv.QUOTE_NONE if layout.quotes is False else csv.QUOTE_MINIMAL
    # A header typed as `a, b, c` shows that the space belongs to the delimiter.
    is_spaced = first.count(delimiter) == first.count(f"{delimiter} ") > 0
    reader = csv.reader(
        chain([first], lines), delimiter=delimiter, quoting=quoting, skipinitialspace=is_spaced, strict=True
    )
    line = skipped + 1
    try:
        for cells in reader:
            if delimiter == "\t" and layout.quotes is None and any("\t" in cell and "\n" in cell for cell in cells):
                hint = (
                    "if quote marks are ordinary text here, set `quotes: false`; if the cell is right, `quotes: true`"
                )
                raise BenchlockError("a quoted cell seems to have swallowed the rows after it", hint, name, line)
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        hint = "double a quote mark inside a quoted cell; if quote marks are ordinary text here, set `quotes: false`"
        raise BenchlockError(f"the quotes in this row do not pair up ({error})", hint, name, line) from None


def _detect_delimiter(header: str, name: str, line: int) -> str:
    unquoted = "".join(header.split('"')[::2])
    counts = {delimiter: unquoted.count(delimiter) for delimiter in _DELIMITERS}
    likeliest = [delimiter for delimiter, count in counts.items() if count == max(counts.values())]
    if counts[likeliest[0]] and len(likeliest) > 1:
        cause = f"the delimiter could be {' or '.join(map(repr, likeliest))}"
        raise BenchlockError(cause, "set `delimiter`", name, line)
    return likeliest[0]


def _check_header(header: Sequence[str], name: str, line: int | None, layout: Layout) -> None:
    for column in header:
        if column and header.count(column) > 1:
            raise BenchlockError(f"two columns are called {column!r}", f"rename one; {_ABOVE_HEADER}", name, line)
    for column in layout.types or ():
        if header and column not in header:
            cause = f"`types` names {column!r}, which is not a column"
            raise BenchlockError(cause, suggest(column, header, "columns"), name, line)


def _without_blank_columns(header: Sequence[str], cells: Sequence[str], name: str, line: int) -> dict[str, str]:
    """Spreadsheets pad rows with empty columns, and pandas writes its row numbers in a nameless first one."""
    for position, (column, cell) in enumerate(zip(header, cells, strict=True), 1):
        if not column and cell.strip() and not (position == 1 and cell.isdecimal()):
            cause = f"column {position} holds {shorten(cell)} but has no name"
            raise BenchlockError(cause, f"name it; {_ABOVE_HEADER}", name, line)
    return {column: cell for column, cell in zip(header, cells, strict=True) if column}


def _typed(cell: str, column: str, kind: str, name: str, line: int) -> Any:
    try:
        return _TYPES[kind](cell) if cell.strip() else None
    except (ValueError, KeyError):
        cause = f"{shorten(cell)} in column {column!r} is not {kind}"
        raise BenchlockError(cause, "correct the cell, or the column's entry in `types`", name, line) from None
