"""Typed rows (Parquet, the hub, generators) as the plain JSON values that templates and hashes take."""

import math
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID


def plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, dict):
        return {str(key): plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [plain(child) for child in value]
    if isinstance(value, bytes):
        return _text_or_null(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Decimal | timedelta | UUID):
        return str(value)
    raise TypeError(f"a {type(value).__name__} is not text, a number, a list or a mapping")


def _text_or_null(value: bytes) -> str | None:
    """Binary data such as an image cannot be in a prompt, but must not keep other columns from being read."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return None
