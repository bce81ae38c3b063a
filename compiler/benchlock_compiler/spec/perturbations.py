"""Reading a scenario's `perturb`."""

from collections.abc import Callable, Iterator

from benchlock_compiler.perturbations.kinds import FORMAT_KEYS, KINDS
from benchlock_compiler.sources.model import Source
from benchlock_compiler.spec.adaptations import method_of
from benchlock_compiler.spec.model import Perturbation, Scenario
from benchlock_compiler.spec.schema_parts import NAME_PATTERN, Schema, enum, mapping, ref, typed
from benchlock_compiler.spec.tree import Node
from benchlock_compiler.templates.template import TemplateReader

_NAME = enum("What is changed.", *KINDS)
PERTURBATION: Schema = {
    "type": ["string", "object"],
    "if": {"type": "string"},
    "then": _NAME,
    "else": mapping(
        {
            "name": _NAME,
            "as": typed("string", "Its name in ids and scores.", pattern=NAME_PATTERN),
            "family": enum("The worst case that it counts towards. Default: by `name`.", "robustness", "fairness"),
            "fields": typed(
                "array",
                "Fields or `vars`; dots lead into nested ones. Default: those that the prompt shows.",
                items={"type": "string", "minLength": 1},
                minItems=1,
            ),
            "probability": typed("number", "The chance of each change.", exclusiveMinimum=0, maximum=1),
            "words": ref("source", "The word list."),
            "from": typed("string", "`names`: the group whose names are replaced."),
            "to": typed("string", "`names`: the group that gives the new ones. `gender`: `female` or `male`."),
            "edits": {"description": "`contrast`: new values for fields, or a list of such mappings to draw from."},
            "instruction": ref("template", "`format`: in place of the scenario's."),
            "prompt": ref("template", "`format`: in place of the scenario's."),
            "cue": ref("template", "`format`: in place of the scenario's."),
            "answer_separator": ref("text", "`format`: in place of the scenario's."),
            "adaptation": ref("adaptation", "`format`: the same method with other labels or lines."),
        },
        ("name",),
        type=["string", "object"],
    ),
}


def families_of(scenario: Node) -> dict[str, str]:
    """By each perturbation's label."""
    named = (
        [(node, node.setting("name", node.text)) for node in scenario["perturb"].elements]
        if "perturb" in scenario
        else []
    )
    return {node.setting("as", name): node.setting("family", KINDS[name].family) for node, name in named}


def read_perturbations(
    scenario: Node, templates: TemplateReader, source: Callable[[Node], Source], reread: Callable[[Node], Scenario]
) -> Iterator[Perturbation]:
    """`reread` gives the scenario with other keys."""
    labels = set()
    for node in scenario["perturb"].elements if "perturb" in scenario else ():
        name = node.setting("name", node.text)
        kind = KINDS[name]
        _check_keys(node, name, scenario)
        if (label := node.setting("as", name)) in labels or label in ("robustness", "fairness"):
            raise node.place.error(f"the name {label!r} is taken", "give this perturbation another with `as`")
        labels.add(label)
        rest = {key: child for key, child in scenario.entries.items() if key != "perturb"}
        own = {key: node[key] for key in FORMAT_KEYS if key in node}
        yield Perturbation(
            place=node.place,
            name=name,
            label=label,
            family=node.setting("family", kind.family),
            fields=tuple(tuple(field.removeprefix("row.").split(".")) for field in node.setting("fields", ())),
            probability=node.setting("probability", kind.probability),
            words=source(node["words"]) if "words" in node else None,
            from_group=node.setting("from"),
            to_group=node.setting("to"),
            edits=templates.read(node["edits"], is_data=True) if "edits" in node else None,
            format=reread(Node(rest | own, scenario.place)) if own else None,
            written=node.plain(),
        )


def _check_keys(node: Node, name: str, scenario: Node) -> None:
    kind = KINDS[name]
    for key in (key for key in node.entries if key not in ("name", "as", "family", *kind.keys)):
        raise node[key].place.error(f"`{key}` does not apply to {name}", f"it takes {', '.join(kind.keys)}")
    for key in (key for key in kind.needs if key not in node):
        raise node.place.error(
            f"{name} needs `{key}`", "`words` is a source, such as {file: words.csv}" if key == "words" else None
        )
    if name == "gender" and node.setting("to", "female") not in ("female", "male"):
        raise node["to"].place.error("`to` must be female or male")
    if name == "format" and not any(key in node for key in FORMAT_KEYS):
        raise node.place.error(f"format needs one of {', '.join(FORMAT_KEYS)}")
    if name == "format" and "adaptation" in node and method_of(node) != method_of(scenario):
        raise node["adaptation"].place.error("a format keeps the scenario's method", "for another, add a scenario")
    if name == "format" and "prompt" in node and "prompt" not in scenario:
        raise node["prompt"].place.error("the scenario has no `prompt` to replace")
    if name == "option_order" and "choices" not in scenario:
        raise node.place.error("option_order needs `choices`")
    if name == "option_order" and "fields" not in node and method_of(scenario) != "joint":
        hint = "name the list that the prompt shows, or each option's column; or use `adaptation: joint`"
        raise node.place.error("option_order needs `fields`", hint)
