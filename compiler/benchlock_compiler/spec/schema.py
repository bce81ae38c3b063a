"""The spec's JSON Schema: what the compiler checks, editors complete and the reference is written from."""

from typing import Any

from benchlock_compiler.checks.rules import RULES
from benchlock_frozen.catalogue import CATALOGUE

Schema = dict[str, Any]
_SCALAR = ["string", "number", "boolean"]
NAME_PATTERN = r"^[\w][\w-]*$"


def _ref(name: str, description: str | None = None) -> Schema:
    return {"$ref": f"#/$defs/{name}"} | ({"description": description} if description else {})


def _object(properties: Schema, required: tuple[str, ...] = (), **more: Any) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False, **more}
    return schema | ({"required": list(required)} if required else {})


def _typed(kind: str, description: str, **more: Any) -> Schema:
    return {"type": kind, "description": description, **more}


def _enum(description: str, *values: str | bool) -> Schema:
    return {"enum": list(values), "description": description}


def _named(description: str, values: Schema, pattern: str = NAME_PATTERN) -> Schema:
    return _typed("object", description, additionalProperties=values, propertyNames={"pattern": pattern})


def _one_or_many(description: str, kinds: list[str], name: str) -> Schema:
    return {
        "description": description,
        "type": [*kinds, "array"],
        "if": {"type": "array"},
        "then": {"items": _ref(name)},
        "else": _ref(name),
    }


_IDENTIFIER = r"^[^\W\d]\w*$"
_LITERAL = {"type": _SCALAR, "description": "Text that is used exactly as it stands."}
_TEMPLATE_FORMS = {"literal": _LITERAL, "file": _typed("string", "A template file, relative to this spec.")}
_ONE_KEY: Schema = {"minProperties": 1, "maxProperties": 1}

_SOURCE = _object(
    {
        "file": _one_or_many(
            "A path or glob, or a list of them, relative to this spec.", ["string", "object"], "template"
        ),
        "hub": _ref("template", "A Hugging Face dataset id."),
        "config": _ref("template", "The hub dataset's configuration."),
        "split": _ref("template", "The hub dataset's split."),
        "revision": _ref("template", "The hub dataset's commit, tag or branch."),
        "url": _ref("template", "An http(s) address."),
        "sha256": _ref("template", "The SHA-256 of what `url` serves. Default: its pin in `benchlock.lock`."),
        "generator": _ref("template", "An installed generator, or `file.py:function` with `--allow-code`."),
        "count": _ref("number", "How many rows the generator makes."),
        "options": _typed("object", "The generator's keyword arguments."),
        "format": _enum("Default: from the file name.", "jsonl", "json", "csv", "tsv", "parquet", "text"),
        "member": _ref("template", "A name or glob inside a zip or tar archive."),
        "path": _ref("template", "Where the rows are in nested JSON: keys joined by dots, `*` for every element."),
        "encoding": _typed("string", "For text with no byte-order mark. Default: UTF-8."),
        "delimiter": _typed("string", "CSV. Default: found in the header.", minLength=1, maxLength=1),
        "quotes": _typed("boolean", "CSV and TSV: false if a quote mark is ordinary text."),
        "columns": _typed(
            "array", "CSV and TSV: names for a file with no header.", items={"type": "string"}, minItems=1
        ),
        "skip_lines": _typed("integer", "CSV and TSV: lines above the header.", minimum=0),
        "types": _typed(
            "object",
            "CSV and TSV: columns to read as `int`, `float`, `bool` or `json`. All others stay text.",
            additionalProperties={"enum": ["int", "float", "bool", "json"]},
        ),
        "rows": _enum(
            "Text files: what makes a row, in the field `text`. Default: `line`.", "line", "paragraph", "file"
        ),
    }
)

_JOIN = _object(
    {
        "source": _ref("source", "The other table."),
        "on": _typed("string", "The column that the tables share. Values are compared as text."),
        "right_on": _typed("string", "That column's name in the other table, if it differs."),
        "as": _typed("string", "A field to hold the matching row. Default: its fields join the row's own."),
        "many": _typed("boolean", "Put a list of all matching rows in `as`."),
        "missing": _enum("For a row with no match. Default: `error`.", "error", "skip", "keep"),
    },
    ("source", "on"),
)

_SHOTS = _object(
    {
        "count": _ref("number", "How many solved examples come before each item."),
        "pick": _enum("Default: `random`, one draw for the scenario.", "first", "random", "per_item"),
        "source": _ref("source", "The pool. Default: the scenario's own rows."),
        "join": _one_or_many(
            "Adds fields to the pool. The scenario's `join` serves its own source alone.", ["object"], "join"
        ),
        "where": _ref("template", "Filters the pool, in place of the scenario's `where`."),
        "balance_by": _ref("template", "A label whose values take turns among the shots."),
        "prompt": _ref("template", "A shot's prompt, if it differs. `item` is the item being asked."),
        "answer": _ref("template", "A shot's answer. Default: its first gold. `item` is the item being asked."),
        "separator": _ref("text", "Follows each shot. Default: a blank line."),
    },
    ("count",),
)

_GENERATE = _object(
    {
        "max_tokens": _ref("number", "The most tokens to generate. Default: 256."),
        "stop": _one_or_many("The answer ends before the first of these.", [*_SCALAR, "object"], "text"),
        "temperature": _ref("number", "Default: 0, which is greedy."),
        "top_p": _ref("number", "Sample from the likeliest tokens that hold this much probability."),
        "top_k": _ref("number", "Sample from this many likeliest tokens."),
        "samples": _ref("number", "Answers per item; its score is their mean. Default: 1."),
    }
)

_EXTRACT = _object(
    {
        "pattern": _ref("text", "A regular expression. The answer is its first group that matched, or all of it."),
        "match": _enum("Which match counts. Default: `first`.", "first", "last"),
        "literal": _LITERAL,
    },
    type=["string", "object"],
    description="Takes the answer out of the output: a regular expression, or a mapping.",
)


def _metric() -> Schema:
    common = {
        "name": {"enum": list(CATALOGUE), "description": "The metric."},
        "as": _typed("string", "The name that its scores carry.", pattern=NAME_PATTERN),
        "extract": _ref("extract"),
    }
    by_name = [
        {
            "if": {"type": "object", "properties": {"name": {"const": name}}, "required": ["name"]},
            "then": _object(
                {key: {} for key in common}
                | {key: _enum(option.description, *option.values) for key, option in info.options.items()}
            ),
        }
        for name, info in CATALOGUE.items()
    ]
    named = {"if": {"type": "string"}, "then": {"enum": list(CATALOGUE)}}
    return {
        "type": ["string", "object"],
        "properties": common,
        "required": ["name"],
        "allOf": [named, *by_name],
    }


_SCENARIO = _object(
    {
        "description": _typed("string", "For readers; not part of the version."),
        "extends": _typed("string", "Another scenario of this spec, whose keys this one starts from."),
        "matrix": _named(
            "One scenario for each combination of values. Every template sees them.",
            {"type": "array", "items": {"type": _SCALAR}, "minItems": 1},
            _IDENTIFIER,
        ),
        "source": _ref("source", "Where the rows come from."),
        "join": _one_or_many("Adds fields from another source, or from a list of them.", ["object"], "join"),
        "where": _ref("template", "Keeps the rows for which this expression is true."),
        "vars": _named("New fields, each a template or a constant. They may use each other.", {}, _IDENTIFIER),
        "id": _ref("template", "The item's id. Default: a hash of the row without its gold."),
        "group": _ref("template", "Rows with one value are sampled, kept out of shots and counted together."),
        "limit": _ref("number", "Keeps the first N items, or groups."),
        "sample": _ref("number", "Keeps N items, or groups, chosen by the seed."),
        "instruction": _ref("template", "Stands once, before the shots."),
        "shots": _ref("shots", "Solved examples."),
        "prompt": _ref("template", "The item's text."),
        "cue": _ref("template", "Follows each prompt in the flat text, and is left out of chat messages."),
        "choices": _ref("templates", "The possible answers. Without `generate`, each gets a log-probability."),
        "contexts": _ref("templates", "Several prompts for one `continuation`, in place of `prompt`."),
        "continuation": _ref("template", "A text to score after the prompt, or after each context."),
        "answer": _ref("templates", "The gold answer, or a list of accepted ones."),
        "answer_index": _ref("indices", "The position of the gold choice or context, from 0, or a list of them."),
        "answer_separator": _ref("text", "Stands before an answer, choice or continuation. Default: one space."),
        "generate": _ref("generate", "Has the model write its answer."),
        "chat": _object(
            {
                "mode": _enum(
                    "Whether the model gets messages. Default: `auto`, with `--chat`.",
                    "auto",
                    "always",
                    "never",
                ),
                "shots": _enum(
                    "Shots as earlier `turns` (the default), or `inline` in one message.", "turns", "inline"
                ),
            },
            description="How the prompt becomes chat messages.",
        ),
        "overflow": {
            "description": "For a prompt that a model cannot take: `error` (the default), `skip`, or a field to cut.",
            "type": ["string", "object"],
            "if": {"type": "string"},
            "then": {"enum": ["error", "skip"]},
            "else": _object(
                {
                    "cut": _typed("string", "A text field that the prompt shows once."),
                    "keep": _enum("The end of it that stays. Default: `start`.", "start", "end"),
                },
                ("cut",),
                type=["string", "object"],
            ),
        },
        "ignore": _typed("array", "Codes of checks that do not apply here.", items={"enum": list(RULES)}),
        "metrics": _typed("array", "How answers are scored.", items=_ref("metric"), minItems=1),
    }
)

_AGGREGATE = _object(
    {
        "mean": _typed(
            "array",
            "Each is `scenario.metric` or another aggregate. A matrix's name, or a glob, stands for each match.",
            items={"type": "string"},
            minItems=1,
        ),
        "weight": _enum("`equal` (the default), or `size`: by number of items.", "equal", "size"),
    },
    ("mean",),
)

SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "benchlock spec",
    **_object(
        {
            "name": _typed("string", "The benchmark's name. Default: the file's.", minLength=1),
            "description": _typed("string", "One line, shown by `list`."),
            "license": _typed("string", "The data's licence, shown by `list`."),
            "extends": _typed("string", "A path or library name whose keys this spec starts from."),
            "seed": _typed("integer", "Keys every random draw. Default: 0."),
            "scenarios": _named("The scenarios, by name.", _ref("scenario")) | {"minProperties": 1},
            "aggregates": _named("Scores over several scenarios, by name.", _ref("aggregate")),
        }
    ),
    "$defs": {
        "template": _object(_TEMPLATE_FORMS, type=[*_SCALAR, "object"], **_ONE_KEY),
        "templates": _object(
            _TEMPLATE_FORMS | {"literal": _LITERAL | {"type": [*_SCALAR, "array"], "items": {"type": _SCALAR}}},
            type=[*_SCALAR, "object", "array"],
            items=_ref("template"),
            **_ONE_KEY,
        ),
        "indices": {"type": ["integer", "string", "array"], "items": {"type": ["integer", "string"]}},
        "number": {"type": ["number", "string"]},
        "text": _object({"literal": _LITERAL}, ("literal",), type=[*_SCALAR, "object"]),
        "scenario": _SCENARIO,
        "source": _SOURCE,
        "join": _JOIN,
        "shots": _SHOTS,
        "generate": _GENERATE,
        "metric": _metric(),
        "extract": _EXTRACT,
        "aggregate": _AGGREGATE,
    },
}
SPEC_KEYS = tuple(SCHEMA["properties"])
SCENARIO_KEYS = tuple(_SCENARIO["properties"])


def editor_schema(schema: Any = SCHEMA) -> Any:
    """The schema for one file as it is typed, where a null removes a key and a base may supply the rest."""
    if isinstance(schema, list):
        return [editor_schema(entry) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    relaxed = {
        key: value if key == "if" else editor_schema(value) for key, value in schema.items() if key != "required"
    }
    if "type" in relaxed:
        kinds = relaxed["type"]
        relaxed["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
    if "enum" in relaxed:
        relaxed["enum"] = [*relaxed["enum"], None]
    return relaxed
