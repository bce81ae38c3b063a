"""Where a text may be cut: after a token, a sentence or a paragraph."""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import Protocol

import regex

from benchlock_compiler.token_counts import TokenCounter

_CLOSERS = r"""["'\p{Pe}\p{Pf}]*+"""
_ABBREVIATIONS = r"\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|etc|\p{L}\.\p{L}|\p{Lu})\."
_PARAGRAPH_END = r"(?<=\S)(?=[^\S\n]*\n[^\S\n]*\n)"
# A quotation or an ellipsis ends its sentence only if no small letter follows.
_ENDS = {
    "paragraph": regex.compile(_PARAGRAPH_END),
    "sentence": regex.compile(
        rf"[.!?\N{{HORIZONTAL ELLIPSIS}}]++(?<!{_ABBREVIATIONS}){_CLOSERS}(?:(?=\s++\P{{Ll}})|(?<=\w[.!?])(?=\s))"
        rf"|[\p{{Sentence_Terminal}}--[.!?]]++{_CLOSERS}|{_PARAGRAPH_END}",
        regex.VERSION1,
    ),
}
BLOCK_CHARACTERS = 256
CONTEXT_CHARACTERS = 48


class Boundaries(Protocol):
    """A text as a row of units. The text before and after a number of them can be cut off."""

    units: int

    def head_end(self, units: int) -> int: ...

    def tail_start(self, units: int) -> int: ...


class ProseBoundaries:
    """The units are sentences or paragraphs."""

    def __init__(self, text: str, unit: str) -> None:
        self._ends = _ends(text, unit)
        self.units = len(self._ends) - 1

    def head_end(self, units: int) -> int:
        return self._ends[units]

    def tail_start(self, units: int) -> int:
        return self._ends[self.units - units]


@lru_cache(4)
def _ends(text: str, unit: str) -> list[int]:
    inner = (match.end() for match in _ENDS[unit].finditer(text.rstrip()))
    last = len(text.rstrip())
    return sorted({0, *(end for end in inner if end < last), len(text)})


class TokenBoundaries:
    """The units are characters, rounded down to whole tokens. Only the text near a cut is tokenized for that."""

    def __init__(self, text: str, tokenizer: TokenCounter) -> None:
        self._text = text
        self._tokenizer = tokenizer
        self.units = len(text)

    def head_end(self, units: int) -> int:
        if units == self.units:
            return units
        for block in range(units // BLOCK_CHARACTERS, -1, -1):
            ends = self._block_ends(block)
            if index := bisect_right(ends, units):
                return ends[index - 1]
        return 0

    def tail_start(self, units: int) -> int:
        start = self.units - units
        if not start:
            return 0
        for block in range(start // BLOCK_CHARACTERS, self.units // BLOCK_CHARACTERS + 1):
            ends = self._block_ends(block)
            if (index := bisect_left(ends, start)) < len(ends):
                return ends[index]
        return self.units

    def _block_ends(self, block: int) -> list[int]:
        start, end = block * BLOCK_CHARACTERS, (block + 1) * BLOCK_CHARACTERS
        offset = max(0, start - CONTEXT_CHARACTERS)
        ends = self._tokenizer.token_ends(self._text[offset : end + CONTEXT_CHARACTERS])
        return [offset + position for position in ends if start <= offset + position < end]
