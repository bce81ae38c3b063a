"""The records of CSV and TSV files."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from benchlock_compiler.sources.model import Layout
from benchlock_compiler.sources.records import MOST_TITLES, Record
from benchlock_frozen.errors import BenchlockError

_DELIMITERS = ",;\t|"
_HEAD_LINES = 4 * MOST_TITLES


def delimited_records(lines: Iterator[str], name: str, layout: Layout, is_tsv: bool) -> Iterator[Record]:
    """Each non-blank record with the line on which it starts."""
    skipped, delimiter, above = 0, layout.delimiter, layout.skip_lines
    csv.field_size_limit(2**31 - 1)
    quoting: Any = csv.QUOTE_NONE if layout.quotes is False else csv.QUOTE_MINIMAL
    if above is None and not layout.columns:
        head = list(islice(lines, _HEAD_LINES))
        lines, above = chain(head, lines), _title_lines(head, delimiter or ("\t" if is_tsv else _DELIMITERS), quoting)
    for first in lines:
        if skipped >= (above or 0) and first.strip():
            if not (first.startswith("sep=") and len(first.rstrip("\n")) == len("sep=;")):
                break
            delimiter = delimiter or first[len("sep=")]  # Excel's way of naming it
        skipped += 1
    else:
        return
    delimiter = delimiter or ("\t" if is_tsv else _detect_delimiter(first, name, skipped + 1))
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


def _title_lines(head: Sequence[str], delimiters: str, quoting: Any) -> int:
    """How many lines of prose stand above what is plainly a table, and not one column with punctuation in it."""
    tables = {mark: found for mark in delimiters if (found := _from_first_split(head, mark, quoting))}
    start = min((line for line, _ in tables.values()), default=0)
    top = "".join(head[:start]).lstrip().splitlines()
    is_prose = bool(top) and (" " in top[0].strip() or not all(map(str.strip, top)))
    for mark, (line, (header, *rows)) in tables.items():
        is_sentence = mark != "," and all(cell.startswith(" ") for cell in header[1:])
        if line == start and is_prose and not is_sentence and rows and all(len(row) > 1 for row in rows):
            return start
    return 0


def _from_first_split(head: Sequence[str], delimiter: str, quoting: Any) -> tuple[int, list[list[str]]] | None:
    """How many lines come before the first record of several cells, and the non-blank records from there on."""
    reader = csv.reader(head, delimiter=delimiter, quoting=quoting)
    start = 0
    for cells in reader:
        if len(cells) > 1:
            rows = [row for row in reader if "".join(row).strip()]
            return start, [cells, *(rows[:-1] if len(head) == _HEAD_LINES and len(rows) > 1 else rows)]  # may be cut
        start = reader.line_num
    return None


def _detect_delimiter(header: str, name: str, line: int) -> str:
    unquoted = "".join(header.split('"')[::2])
    counts = {delimiter: unquoted.count(delimiter) for delimiter in _DELIMITERS}
    likeliest = [delimiter for delimiter, count in counts.items() if count == max(counts.values())]
    if counts[likeliest[0]] and len(likeliest) > 1:
        cause = f"the delimiter could be {' or '.join(map(repr, likeliest))}"
        raise BenchlockError(cause, "set `delimiter`", name, line)
    return likeliest[0]
