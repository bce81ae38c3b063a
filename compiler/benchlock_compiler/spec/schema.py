"""The spec's JSON Schema: what the compiler checks, editors complete and the reference is written from."""

from typing import Any

from benchlock_compiler.checks.rules import RULES
from benchlock_compiler.spec.adaptations import ADAPTATION
from benchlock_compiler.spec.aggregate_schema import AGGREGATE
from benchlock_compiler.spec.metric_schema import JUDGE_KEYS, METRIC_DEFINITIONS
from benchlock_compiler.spec.perturbations import PERTURBATION
from benchlock_compiler.spec.schema_parts import (
    IDENTIFIER,
    LITERAL,
    SCALAR,
    Schema,
    enum,
    mapping,
    named,
    one_or_many,
    ref,
    typed,
)

_TEMPLATE_FORMS = {"literal": LITERAL, "file": typed("string", "A template file, relative to this spec.")}
_ONE_KEY: Schema = {"minProperties": 1, "maxProperties": 1}

_SOURCE = mapping(
    {
        "file": one_or_many(
            "A path or glob, or a list of them, relative to this spec.", ["string", "object"], "template"
        ),
        "hub": ref("template", "A Hugging Face dataset id."),
        "config": ref("template", "The hub dataset's configuration."),
        "split": ref("template", "The hub dataset's split."),
        "revision": ref("template", "The hub dataset's commit, tag or branch."),
        "files": ref("templates", "Files of the hub dataset to read as `split`, in place of those that it lists."),
        "url": ref("template", "An http(s) address."),
        "sha256": ref("template", "The SHA-256 of what `url` serves. Default: its pin in `benchlock.lock`."),
        "checksums": typed("string", "For a `url` that is a folder: a local file with the hash of each of its files."),
        "generator": ref("template", "An installed generator, or `file.py:function` with `--allow-code`."),
        "count": ref("number", "How many rows the generator makes."),
        "options": typed("object", "The keyword arguments of `generator` or `function`."),
        "inline": typed("array", "The rows themselves. They are data, not templates.", items={"type": "object"}),
        "function": typed("string", "`file.py:function`, which returns the rows, or a mapping with `split` in it."),
        "transform": typed("string", "`file.py:function`, from the rows as a `datasets.Dataset` to other rows."),
        "format": enum(
            "Default: from the file name.", "jsonl", "json", "yaml", "csv", "tsv", "xlsx", "parquet", "text"
        ),
        "member": ref("template", "A name or glob inside a zip or tar archive, or a `url` folder."),
        "path": ref(
            "template", "Where the rows are in nested JSON: keys or globs joined by dots, `*` for every element."
        ),
        "encoding": typed("string", "For text with no byte-order mark. Default: UTF-8."),
        "sheet": ref("template", "Excel: the sheet's name. Default: the only one in use."),
        "delimiter": typed("string", "CSV. Default: found in the header.", minLength=1, maxLength=1),
        "quotes": typed("boolean", "CSV and TSV: false if a quote mark is ordinary text."),
        "columns": typed("array", "Tables: names for a file with no header.", items={"type": "string"}, minItems=1),
        "skip_lines": typed(
            "integer", "Tables: lines above the header. Default: those that are plainly a title.", minimum=0
        ),
        "types": typed(
            "object",
            "Tables: columns to read as `int`, `float`, `bool` or `json`. All others stay text.",
            additionalProperties={"enum": ["int", "float", "bool", "json"]},
        ),
        "rows": enum(
            "Text files: what makes a row, in the field `text`. Default: `line`. `numbered` adds its number, `line`.",
            *("line", "numbered", "paragraph", "file"),
        ),
    }
)

_JOIN = mapping(
    {
        "source": ref("source", "The other table."),
        "on": typed("string", "The column that the tables share, compared as text. Without it, all rows match."),
        "right_on": typed("string", "That column's name in the other table, if it differs."),
        "as": typed("string", "A field to hold the matching row. Default: its fields join the row's own."),
        "many": typed("boolean", "Put a list of all matching rows in `as`."),
        "missing": enum("For a row with no match. Default: `error`.", "error", "skip", "keep"),
    },
    ("source",),
)

_EXPLODE = mapping(
    {
        "field": typed("string", "The field that holds a list or a mapping. Dots lead into a nested one.", minLength=1),
        "values": ref("templates", "In place of `field`: an expression that gives the list."),
        "as": typed(
            "string",
            "The entry's field; `NAME_index` or `NAME_key` says which it is. Default: it replaces `field`.",
            pattern=IDENTIFIER,
        ),
    }
)

_SHOTS = mapping(
    {
        "count": ref("number", "How many come before each item. With `length: {fill: shots}` it is an optional limit."),
        "pick": enum("Default: `random`, one draw for the scenario.", "first", "random", "per_item"),
        "like": enum("Pick as lm-evaluation-harness does, and report the shots that would leak.", "lm-eval"),
        "spare": typed("boolean", "With `like`: draw one more, to stand in for the item's own row."),
        "source": ref("source", "The pool. Default: the scenario's own rows."),
        "join": one_or_many(
            "Adds fields to the pool. The scenario's `join` serves its own source alone.", ["object"], "join"
        ),
        "where": ref("template", "Filters the pool, in place of the scenario's `where`."),
        "balance_by": ref("template", "A label whose values take turns among the shots."),
        "labels_as": typed(
            "string", "A field for the list of those labels, in an order drawn for each item.", pattern=IDENTIFIER
        ),
        "prompt": ref("template", "A shot's prompt, if it differs. `item` is the item being asked."),
        "answer": ref("template", "A shot's answer. Default: its first gold. `item` is the item being asked."),
        "fit": mapping(
            {
                "tokens": ref("number", "The room for the prompt and its answer, such as `2k`."),
                "tokenizer": ref("template", "As in `length`."),
            },
            ("tokens", "tokenizer"),
            description="Drops an item's last shots until it fits.",
        ),
        "answer_separator": ref("text", "Stands before a shot's answer. Default: the scenario's."),
        "separator": ref("text", "Follows each shot. Default: a blank line."),
    }
)

_DISTRACTORS = mapping(
    {
        "source": ref("source", "Their rows."),
        "piece": ref("templates", "What a row adds to the list; a list adds each element. Default: the row."),
        "where": ref("template", "Whether `piece` may be shown with `item`, the item being asked."),
        "pick": enum("Their order. Default: `random`, one draw for the scenario.", "first", "random", "per_item"),
    },
    ("source",),
)

_LENGTH = mapping(
    {
        "tokens": ref("templates", "Lengths such as `8k`, with the answer and `reserve`. Each makes a scenario."),
        "count": ref("templates", "In place of `tokens`: numbers of pieces, with the kept ones."),
        "tokenizer": ref("template", "A hub id with an optional `@revision`, a folder, or a `tokenizer.json`."),
        "reserve": ref("number", "Tokens left free, as for a chat template or a continuation. Default: 0."),
        "fill": typed("string", "The name of a list field or a text field, or `shots`.", minLength=1),
        "keep": ref("templates", "Items that are always present."),
        "depths": ref("templates", "Where they go, from 0 to 1. Each makes an instance. Default: drawn for each."),
        "distractors": ref("distractors", "More pieces for a list, after the row's own."),
        "cut": enum("The part that gives way. Default: `end`.", "end", "start", "middle"),
        "boundary": enum(
            "Where a text is cut. Default: `token`, or `sentence` with `keep` or `count`.",
            *("token", "sentence", "paragraph"),
        ),
        "marker": ref("text", "Stands where a text was cut."),
        "evidence": ref("templates", "What `check` expects to survive the cut. Default: the gold."),
        "underfill": enum("When the material runs out. Default: `error`.", "error", "allow", "skip"),
    },
    ("fill",),
)

_GENERATE = mapping(
    {
        "max_tokens": ref("number", "The most tokens to generate. Default: 256."),
        "stop": one_or_many("The answer ends before the first of these.", [*SCALAR, "object"], "text"),
        "temperature": ref("number", "Default: 0, which is greedy."),
        "top_p": ref("number", "Sample from the likeliest tokens that hold this much probability."),
        "top_k": ref("number", "Sample from this many likeliest tokens."),
        "samples": ref("number", "Answers per item; its score is their mean. Default: 1."),
    }
)

_SOURCE_STATUS = enum(
    "Shown by `list`: run on `real` data, run on other rows in its `layout`, or that layout is `unconfirmed`.",
    *("real", "layout", "unconfirmed"),
)

_SCENARIO = mapping(
    {
        "description": typed("string", "For readers; not part of the version."),
        "source_status": _SOURCE_STATUS,
        "extends": typed("string", "Another scenario of this spec, whose keys this one starts from."),
        "matrix": named(
            "One scenario for each combination of values. Every template sees them.",
            {"type": "array", "items": {"type": SCALAR}, "minItems": 1},
            IDENTIFIER,
        ),
        "source": ref("source", "Where the rows come from."),
        "join": one_or_many("Adds fields from another source, or from a list of them.", ["object"], "join"),
        "explode": one_or_many("Makes a row of each entry of a list, in the shots' pool too.", ["object"], "explode"),
        "functions": named(
            "Each a `file.py:function` that templates may call by this name.", {"type": "string"}, IDENTIFIER
        ),
        "where": ref("template", "Keeps the rows for which this expression is true."),
        "vars": named("New fields, each a template or a constant. They may use each other.", {}, IDENTIFIER),
        "id": ref("template", "The item's id. Default: a hash of the row without its gold."),
        "group": ref("template", "Rows with one value are sampled, kept out of shots and counted together."),
        "limit": ref("number", "Keeps the first N items, or groups."),
        "sample": ref("number", "Keeps N items, or groups, chosen by the seed."),
        "perturb": typed("array", "Adds changed copies of each item.", items=ref("perturbation")),
        "trials": ref("number", "Asks each item this often, with other shots and samples."),
        "adaptation": ref("adaptation", "How `choices` are asked: `separate`, `joint`, `calibrated` or `generation`."),
        "instruction": ref("template", "Stands once, before the shots."),
        "shots": ref("shots", "Solved examples."),
        "length": ref("length", "Fills or cuts each prompt to given lengths."),
        "prompt": ref("template", "The item's text."),
        "turns": ref("templates", "In place of `prompt`: the user's messages. Later ones see the earlier replies."),
        "text": ref("template", "In place of `prompt`: a text of any length, whose every token is scored."),
        "cue": ref("template", "Follows each prompt in the flat text, and is left out of chat messages."),
        "choices": ref("templates", "The possible answers. Without `generate`, each gets a log-probability."),
        "contexts": ref("templates", "Several prompts for one `continuation`, in place of `prompt`."),
        "continuation": ref("template", "A text to score after the prompt, or after each context."),
        "answer": ref("templates", "The gold answer, or a list of accepted ones."),
        "answer_index": ref("indices", "The position of the gold choice or context, from 0, or a list of them."),
        "answer_separator": ref("text", "Stands before an answer, choice or continuation. Default: one space."),
        "reference": named("Values that are frozen for scoring alone, each a template or a constant.", {}, IDENTIFIER),
        "generate": ref("generate", "Has the model write its answer."),
        "chat": mapping(
            {
                "mode": enum(
                    "Whether the model gets messages. Default: `auto`, with `--chat`.",
                    "auto",
                    "always",
                    "never",
                ),
                "shots": enum("Shots as earlier `turns` (the default), or `inline` in one message.", "turns", "inline"),
            },
            description="How the prompt becomes chat messages.",
        ),
        "overflow": {
            "description": "For a prompt that a model cannot take: `error` (the default), `skip`, or a field to cut.",
            "type": ["string", "object"],
            "if": {"type": "string"},
            "then": {"enum": ["error", "skip"]},
            "else": mapping(
                {
                    "cut": typed("string", "A text field that the prompt shows once."),
                    "keep": enum("The end of it that stays. Default: `start`.", "start", "end"),
                },
                ("cut",),
                type=["string", "object"],
            ),
        },
        "ignore": typed("array", "Codes of checks that do not apply here.", items={"enum": list(RULES)}),
        "metrics": typed("array", "How answers are scored.", items=ref("metric"), minItems=1),
    }
)

SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "benchlock spec",
    **mapping(
        {
            "name": typed("string", "The benchmark's name. Default: the file's.", minLength=1),
            "description": typed("string", "One line, shown by `list`."),
            "license": typed("string", "The data's licence, shown by `list`."),
            "source_status": _SOURCE_STATUS,
            "extends": one_or_many("A path or library name whose keys this spec starts from.", ["string"], "text"),
            "seed": typed("integer", "Keys every random draw. Default: 0."),
            "adaptation": ref("adaptation", "For each scenario with `choices` that names none."),
            **JUDGE_KEYS,
            "scenarios": named("By name. One that begins with `_` exists only to be extended.", ref("scenario"))
            | {"minProperties": 1},
            "aggregates": named("Scores over several scenarios, by name.", ref("aggregate")),
        }
    ),
    "$defs": {
        "template": mapping(_TEMPLATE_FORMS, type=[*SCALAR, "object"], **_ONE_KEY),
        "templates": mapping(
            _TEMPLATE_FORMS | {"literal": LITERAL | {"type": [*SCALAR, "array"], "items": {"type": SCALAR}}},
            type=[*SCALAR, "object", "array"],
            items=ref("template"),
            **_ONE_KEY,
        ),
        "indices": {"type": ["integer", "string", "array"], "items": {"type": ["integer", "string"]}},
        "number": {"type": ["number", "string"]},
        "text": mapping({"literal": LITERAL}, ("literal",), type=[*SCALAR, "object"]),
        "scenario": _SCENARIO,
        "source": _SOURCE,
        "join": _JOIN,
        "explode": _EXPLODE,
        "adaptation": ADAPTATION,
        "perturbation": PERTURBATION,
        "shots": _SHOTS,
        "length": _LENGTH,
        "distractors": _DISTRACTORS,
        "generate": _GENERATE,
        **METRIC_DEFINITIONS,
        "aggregate": AGGREGATE,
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
