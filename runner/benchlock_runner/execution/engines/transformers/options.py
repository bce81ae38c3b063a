"""The transformers engine's settings, checked before anything loads."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self, get_args

from benchlock_frozen.errors import BenchlockError, suggest
from benchlock_runner.execution.chat_template import DEFAULT_DATE
from benchlock_runner.execution.tokens.encoder import Bos

Strategy = Literal["auto", "batches"]
DTYPES = ("auto", "float32", "bfloat16", "float16")
_CHOICES = {"bos": get_args(Bos), "strategy": get_args(Strategy)}
_COUNTS = ("max_length", "batch_tokens", "batch_rows")


@dataclass(frozen=True)
class Options:
    revision: str | None = None
    max_length: int | None = None
    bos: Bos = "auto"
    chat_date: str = DEFAULT_DATE.isoformat()
    strategy: Strategy = "auto"
    batch_tokens: int | None = None
    batch_rows: int | None = None

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        values: dict[str, Any] = {key: str(value) for key, value in given.items()}
        for key, text in values.items():
            if key not in cls.__match_args__:
                raise BenchlockError(f"the engine has no option {key!r}", suggest(key, cls.__match_args__, "options"))
            if key in _CHOICES and text not in _CHOICES[key]:
                raise BenchlockError(f"unknown value {text!r} for {key}", suggest(text, _CHOICES[key], "values"))
            if key in _COUNTS:
                if not text.isdecimal() or not int(text):
                    raise BenchlockError(f"{key} must be a whole number above 0, not {text!r}")
                values[key] = int(text)
        options = cls(**values)
        try:
            date.fromisoformat(options.chat_date)
        except ValueError:
            raise BenchlockError(f"chat_date must be a date like 2025-01-31, not {options.chat_date!r}") from None
        return options
