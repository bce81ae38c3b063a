"""The part of the spec's JSON Schema that describes `metrics`."""

from benchlock_compiler.spec.schema_parts import LITERAL, NAME_PATTERN, Schema, enum, mapping, ref, typed
from benchlock_frozen.catalogue import CATALOGUE

_EXTRACT = mapping(
    {
        "pattern": ref("text", "A regular expression. The answer is its first group that matched, or all of it."),
        "match": enum("Which match counts. Default: `first`.", "first", "last"),
        "literal": LITERAL,
    },
    type=["string", "object"],
    description="Takes the answer out of the output: a regular expression, or a mapping.",
)


def _metric() -> Schema:
    common = {
        "name": {"enum": list(CATALOGUE), "description": "The metric."},
        "as": typed("string", "The name that its scores carry.", pattern=NAME_PATTERN),
        "extract": ref("extract"),
    }
    by_name = [
        {
            "if": {"type": "object", "properties": {"name": {"const": name}}, "required": ["name"]},
            "then": mapping(
                {key: {} for key in common}
                | {key: enum(option.description, *option.values) for key, option in info.options.items()}
            ),
        }
        for name, info in CATALOGUE.items()
    ]
    by_word = {"if": {"type": "string"}, "then": {"enum": list(CATALOGUE)}}
    return {
        "type": ["string", "object"],
        "properties": common,
        "required": ["name"],
        "allOf": [by_word, *by_name],
    }


METRIC_DEFINITIONS: Schema = {"metric": _metric(), "extract": _EXTRACT}
