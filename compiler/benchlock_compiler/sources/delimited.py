"""The records of CSV and TSV files."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

from benchlock_compiler.sources.model import Layout
from benchlock_compiler.sources.records import MOST_TITLES, Record
from benchlock_frozen.errors import BenchlockError

_DELIMITERS = ",;\t|"


def delimited_records(lines: Iterator[str], name: str, layout: Layout, is_tsv: bool) -> Iterator[Record]:
    """Each non-blank record with the line on which it starts."""
    skipped, delimiter, above = 0, layout.delimiter, layout.skip_lines
    if above is None and not layout.columns:
        head = list(islice(lines, 2 * MOST_TITLES))
        lines, above = chain(head, lines), _title_lines(head)
    for first in lines:
        if skipped >= (above or 0) and first.strip():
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


def _title_lines(head: Sequence[str]) -> int:
    """How many lines of prose stand above what is plainly a table: a header, then a row with its delimiter."""
    filled = [(index, line) for index, line in enumerate(head) if line.strip()]
    for (index, line), (_, following) in pairwise(filled):
        if marks := [mark for mark in _DELIMITERS if mark in line]:
            is_table = any(following.count(mark) >= line.count(mark) for mark in marks)
            is_prose = any(" " in above.strip() or not above.strip() for above in head[filled[0][0] : index])
            return index if is_table and is_prose else 0
    return 0


def _detect_delimiter(header: str, name: str, line: int) -> str:
    unquoted = "".join(header.split('"')[::2])
    counts = {delimiter: unquoted.count(delimiter) for delimiter in _DELIMITERS}
    likeliest = [delimiter for delimiter, count in counts.items() if count == max(counts.values())]
    if counts[likeliest[0]] and len(likeliest) > 1:
        cause = f"the delimiter could be {' or '.join(map(repr, likeliest))}"
        raise BenchlockError(cause, "set `delimiter`", name, line)
    return likeliest[0]
