"""Frozen rows as the named texts that a diff compares."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

_PART = pl.element().struct
_FIRST = pl.col("requests").list.first().struct
_SHOT_PARTS = ("shot_prompt", "shot_answer", "separator")


def _first_texts(condition: pl.Expr) -> pl.Expr:
    return _FIRST.field("parts").list.eval(_PART.field("text").filter(condition)).list.join("")


def prompt_sections(instances: pl.DataFrame) -> pl.DataFrame:
    """An `id`, and a text for each section of the instance."""
    name = _PART.field("name")
    is_lead = name.is_in(_SHOT_PARTS).reverse().cum_sum().reverse() > 0
    own_text = _PART.field("parts").list.eval(_PART.field("text").filter(~is_lead & (name != "instruction")))
    return instances.select(
        "id",
        instruction=_first_texts(name == "instruction"),
        shots=_first_texts(is_lead & (name != "instruction")),
        prompt=pl.col("requests").list.eval(own_text.list.join("")).list.join("\n"),
        choices=pl.coalesce("choices", _FIRST.field("continuations")).list.join("\n"),
        separator=_FIRST.field("separator"),
        decoding=_FIRST.field("decoding").struct.json_encode().fill_null("null"),
        length=pl.concat_str(
            pl.lit("overflow: "),
            _FIRST.field("overflow"),
            _FIRST.field("parts").list.eval(pl.lit(", keep: ") + _PART.field("keep").drop_nulls()).list.join(""),
        ),
        chat=pl.concat_str(
            pl.lit("mode: "),
            _FIRST.field("chat"),
            pl.lit(", roles: "),
            _FIRST.field("parts").list.eval(_PART.field("role").rle().struct.field("value")).list.join(" "),
        ),
    )


def readable_decoding(encoded: str, other: str) -> str:
    """Each item has a seed of its own, which is shown only if nothing else changed."""
    settings, others = (
        {key: value for key, value in (json.loads(text) or {}).items() if value is not None}
        for text in (encoded, other)
    )
    if settings | {"seed": 0} != others | {"seed": 0}:
        settings.pop("seed", None)
    return ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())


def gold_texts(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[str, str] | None:
    """The first of the gold, its position, its group and its other fields that differs."""
    if old["gold"] != new["gold"]:
        return "\n".join(old["gold"]), "\n".join(new["gold"])
    key = next((key for key in ("gold_index", "group", "fields") if old[key] != new[key]), None)
    return (f"{key}: {old[key]}", f"{key}: {new[key]}") if key else None
