"""Reading a metric's options that are lists of words."""

from benchlock_compiler.references.metric_words import WordSource, word_groups, word_list
from benchlock_compiler.spec.schema_parts import Schema, mapping, ref
from benchlock_compiler.spec.sources import read_source
from benchlock_compiler.spec.tree import Node
from benchlock_compiler.templates.template import TemplateReader

_LIST: Schema = {"type": "array", "items": {"type": ["string", "number"]}, "minItems": 1}
_FROM_SOURCE = mapping(
    {
        "source": ref("source", "Its rows."),
        "where": ref("template", "Keeps the rows for which it is true."),
        "group": ref("template", "A row's group, if it is in no column."),
        "words": ref("templates", "Its words, likewise."),
    },
    ("source",),
)
WORD_SCHEMAS: dict[str, Schema] = {
    "words": {"type": ["array", "object"], "if": {"type": "array"}, "then": _LIST, "else": _FROM_SOURCE},
    "word groups": {
        "type": "object",
        "if": {"required": ["source"]},
        "then": _FROM_SOURCE,
        "else": {"additionalProperties": _LIST},
    },
}


def read_words(
    node: Node, label: str, option: str, is_grouped: bool, templates: TemplateReader
) -> dict[str, list[str]] | list[str] | WordSource:
    if "source" in node:
        columns = (templates.read(node[key]) if key in node else None for key in ("where", "group", "words"))
        return WordSource(label, option, is_grouped, read_source(node["source"], {}, 0, templates), *columns)
    if is_grouped:
        return word_groups(
            {name: [word.text for word in own.elements] for name, own in node.entries.items()}, node.place
        )
    return word_list((word.text for word in node.elements), node.place)
