"""A workbook's numbers and times as their cell's format shows them."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_EXCEL = Context(prec=15)  # the digits that it keeps
# Quoted and escaped text, padding, a currency or a colour in brackets, and signs that stand for themselves.
_LITERAL = r""""[^"]*"|[\\_*].|\[(?:\$[^]]*|[A-Za-z]+ ?\d*)\]|[-+() %$€£¥]"""
_SECTION = re.compile(
    rf"(?P<before>(?:{_LITERAL})*)(?P<whole>[#0,]*[#0])(?:\.(?P<places>0*)(?P<optional>#*))?(?P<after>(?:{_LITERAL})*)"
)
_CODE = re.compile(r"""\\?\(?0+(?:[-\\"() ]+0+)+""")  # such as a postcode or a telephone number


def number_text(number: float, number_format: str) -> str:
    """A format that is not understood, such as a fraction, gives the plain number."""
    value = _EXCEL.create_decimal(repr(number))
    sections = number_format.split(";")  # for positive numbers, negative ones, and zero
    if _CODE.fullmatch(number_format) and value >= 0 and value == int(value):
        return _code_text(int(value), re.sub(r'[\\"]', "", number_format))
    has_own_sign = value < 0 and len(sections) > 1
    if (shown := _SECTION.fullmatch(sections[has_own_sign])) is None:
        return f"{value.normalize():f}"
    before, after = (re.findall(_LITERAL, shown[side]) for side in ("before", "after"))
    least, optional = len(shown["places"] or ""), len(shown["optional"] or "")
    scaled = abs(value) * (100 if "%" in before + after else 1)
    rounded = scaled.quantize(Decimal(10) ** -(least + optional), ROUND_HALF_UP, Context(400 + least + optional))
    whole, _, places = f"{rounded:f}".partition(".")
    whole = f"{int(whole):0{shown['whole'].count('0')}{',' * (',' in shown['whole'])}}"
    places = places[:least] + places[least:].rstrip("0")
    text = "".join([*map(_printed, before), whole, "." * bool(places), places, *map(_printed, after)]).strip()
    # Some formats mark a negative number by its colour alone.
    is_unmarked = not has_own_sign or not re.search("[-(]", text)
    return "-" * bool(value < 0 and rounded and is_unmarked) + text


def _code_text(number: int, pattern: str) -> str:
    """Digits fill the pattern's zeros from the right, and its first zero takes any that are over."""
    before, *gaps = pattern.split("0")
    digits = f"{number:0{len(gaps)}}"
    over = len(digits) - len(gaps)
    return before + digits[:over] + "".join(digit + gap for digit, gap in zip(digits[over:], gaps, strict=True))


def _printed(literal: str) -> str:
    if literal.startswith("[$"):
        return literal[2:-1].partition("-")[0]
    return {'"': literal[1:-1], "\\": literal[1:], "_": "", "*": "", "[": ""}.get(literal[0], literal)


def time_text(value: date | time | timedelta, number_format: str) -> str:
    """Dates are ISO text, since what a sheet shows depends on the reader's country."""
    has_seconds = "s" in number_format.lower()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        sign = "-" * (value < timedelta())
        return f"{sign}{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * (has_seconds or seconds > 0)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, datetime | time) and not (has_seconds or value.second or value.microsecond):
        return value.isoformat(timespec="minutes").replace("T", " ")
    return value.isoformat().replace("T", " ")
