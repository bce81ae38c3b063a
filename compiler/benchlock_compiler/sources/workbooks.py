"""Excel workbooks. A cell is the text that the sheet shows, as far as its number format can be told."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import IO, Any

from benchlock_compiler.sources.expansion import Allowance
from benchlock_compiler.sources.model import Layout
from benchlock_compiler.sources.records import Record
from benchlock_frozen.errors import BenchlockError, first_line, suggest

_DIGITS = re.compile(r"(?P<thousands>#,##)?(?P<whole>0+)(\.(?P<places>0+))?(?P<percent>%)?")
_EXCEL = Context(prec=15)  # the digits that it keeps


def sheet_records(stream: IO[bytes], name: str, layout: Layout, allowance: Allowance) -> Iterator[Record]:
    """Each non-blank row with its number, as wide as the widest."""
    values, formulas = (_sheet(_workbook(stream, name, allowance, is_data), name, layout) for is_data in (True, False))
    rows = []
    for number, (cells, written) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
        texts = [_text(cell, source, name) for cell, source in zip(cells, written, strict=True)]
        if number > (layout.skip_lines or 0) and any(text.strip() for text in texts):
            while not texts[-1]:
                texts.pop()
            rows.append((number, texts))
    width = max([len(layout.columns or ()), *(len(texts) for _, texts in rows)])
    return ((number, texts + [""] * (width - len(texts))) for number, texts in rows)


def _workbook(stream: IO[bytes], name: str, allowance: Allowance, data_only: bool) -> Any:
    from openpyxl import load_workbook

    try:
        allowance.spend(sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) if data_only else 0)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no cells
            return load_workbook(stream, read_only=True, data_only=data_only)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        hint = "save it as .xlsx, with no password"
        raise BenchlockError(f"this is not an Excel workbook: {first_line(error)}", hint, name) from None


def _sheet(workbook: Any, name: str, layout: Layout) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs write a wrong size, and the rows beyond it would be lost
    if layout.sheet is not None:
        if layout.sheet not in sheets:
            raise BenchlockError(f"there is no sheet {layout.sheet!r}", suggest(layout.sheet, sheets, "sheets"), name)
        return sheets[layout.sheet]
    used = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible" and any(map(any, sheet.values))]
    if len(used) > 1:
        raise BenchlockError(f"the workbook has {len(used)} sheets", f"set `sheet` to one of {', '.join(used)}", name)
    return sheets[next(iter(used or sheets))]


def _text(cell: Any, source: Any, name: str) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise BenchlockError(f"the cell {cell.coordinate} holds the error {value}", "correct it", name)
    if value is None and source.data_type == "f" and cell.data_type != "str":
        hint = "open the workbook in a spreadsheet program and save it again"
        raise BenchlockError(f"the formula in {source.coordinate} has no stored result", hint, name)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(_EXCEL.create_decimal(repr(value)), cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat().replace("T", " ")
    # A carriage return is stored as this escape.
    return "" if value is None else str(value).replace("_x000D_\n", "\n").replace("\r\n", "\n")


def _number(value: Decimal, number_format: str) -> str:
    if (shown := _DIGITS.fullmatch(number_format)) is None:
        return f"{value.normalize():f}"
    places = len(shown["places"] or "")
    rounded = (value * (100 if shown["percent"] else 1)).quantize(Decimal(10) ** -places, ROUND_HALF_UP, Context(400))
    width = len(shown["whole"]) + places + bool(places) + (rounded < 0)
    return f"{rounded:0{width}{',' * bool(shown['thousands'])}f}{shown['percent'] or ''}"
