"""Bounds on one use of a template, far above real use, so that a runaway ends in a message."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Sized
from contextlib import suppress
from functools import wraps
from string import Formatter
from typing import Any

from benchlock_compiler.templates.faults import TemplateFault

MAX_CHARACTERS = 2**26  # of one text; a million tokens take about a sixteenth of it
MAX_MADE = 2**29  # characters, over all of its steps
MAX_STEPS = 2_000_000  # turns of loops, calls, and elements of the lists that it makes
MAX_BITS = 2**14
_WIDE_PERCENT = re.compile(r"%(\([^)]*\))?[-#+ ]*(\d{0,7}\.)?(\d{8}|\*[.\d*]*[a-zA-Z])")
_WIDE_SPECIFIER = re.compile(r"\d{8}|\{")
# These repeat something as often as a number says.
_REPEATERS = frozenset({"batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "tojson", "zfill"})


class _Spent(threading.local):
    steps = 0
    characters = 0


SPENT = _Spent()


def begin() -> None:
    SPENT.steps = SPENT.characters = 0


def take_steps(count: int) -> None:
    SPENT.steps += count
    if SPENT.steps > MAX_STEPS:
        raise TemplateFault(f"the template takes more than {MAX_STEPS:,} steps for one row", "check its loops")


def _make(characters: int) -> None:
    SPENT.characters += characters
    if characters > MAX_CHARACTERS or SPENT.characters > MAX_MADE:
        raise TemplateFault(f"the template makes a text of more than {MAX_CHARACTERS:,} characters, or many large ones")


def _characters(value: object) -> int:
    """A list may hold one text, or one list, many times over."""
    if not isinstance(value, list | tuple | dict):
        return len(value) if isinstance(value, str) else 1
    take_steps(len(value))
    return sum(map(_characters, value.values() if isinstance(value, dict) else value))


def weighed(value: Any) -> Any:
    _make(_characters(value))
    return value


def counted(values: Any) -> Any:
    take_steps(len(values) if isinstance(values, Sized) else 1)
    return values


def joined(pieces: Iterable[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece)) > MAX_CHARACTERS:
            _make(size)
    return "".join(kept)


def check_operands(operator: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        bits = {"*": left.bit_length() + right.bit_length(), "**": (left.bit_length() - 1) * right}.get(operator, 0)
        if bits > MAX_BITS:
            raise TemplateFault(f"the template makes a number of more than {MAX_BITS:,} bits")
    elif operator == "*":
        times, part = (left, right) if isinstance(left, int) else (right, left)
        if isinstance(times, int) and isinstance(part, str | list | tuple):
            take_steps(0 if isinstance(part, str) else max(0, times) * len(part))
            _make(max(0, times) * _characters(part))
    elif operator == "+" and isinstance(left, str | list) and isinstance(right, str | list):
        _make(len(left) + len(right) if isinstance(left, str) else 8 * (len(left) + len(right)))
    elif operator == "%":
        _check_growth("format", [left])


def _check_growth(name: str, arguments: list[Any]) -> None:
    """Before a call whose result can be far larger than what it is given."""
    texts = [value for value in arguments if isinstance(value, str)]
    if name in _REPEATERS:
        breaks = sum(text.count("\n") + text.count("\t") for text in texts) if name in ("indent", "expandtabs") else 0
        width = max((value for value in arguments if isinstance(value, int)), default=0)
        take_steps(width if name in ("batch", "slice") else 0)
        _make(width * (breaks + 1))
    elif name == "replace" and len(texts) == 3:
        _make(texts[0].count(texts[1]) * len(texts[2]))
    elif name == "join":
        _make(math.prod([len(each) for each in arguments if isinstance(each, str | list | tuple | range)][:2]))
    elif name == "format" and texts and _is_wide(texts[0]):
        raise TemplateFault("a format's width must be written out, and have at most seven digits")


def _is_wide(text: str) -> bool:
    """Only inside a field: a prompt's own text has colons before its braces."""
    specifiers = []
    with suppress(ValueError):  # a format with % may have lone braces
        for _, _, specifier, _ in Formatter().parse(text):
            specifiers.append(specifier or "")
    return bool(_WIDE_PERCENT.search(text)) or any(map(_WIDE_SPECIFIER.search, specifiers))


def guarded_call(name: str, function: Callable[..., Any], owner: object, /, *args: Any, **kwargs: Any) -> Any:
    """`owner` is the value whose method it is, if it is one."""
    _check_growth(name, [owner, *args, *kwargs.values()])
    result = function(*args, **kwargs)
    if isinstance(result, str):
        _make(len(result))
    elif isinstance(result, list):
        _make(8 * len(result))
    return result


def guarded_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        return guarded_call(name, function, None, *args, **kwargs)

    return guarded
