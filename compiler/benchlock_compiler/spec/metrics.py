"""Reading a spec's `metrics`."""

import regex

from benchlock_compiler.spec.tree import Node
from benchlock_frozen.catalogue import CATALOGUE, TEXT_FORMS, Extract, Form, Metric
from benchlock_frozen.errors import Problem


def read_metrics(metrics: Node, form: Form, problems: list[Problem]) -> dict[str, Metric]:
    found: dict[str, Metric] = {}
    for node in metrics.elements:
        name = node.setting("name", node.text)
        info = CATALOGUE[name]
        label = node.setting("as", name)
        if form not in info.forms:
            suitable = ", ".join(other for other, entry in CATALOGUE.items() if form in entry.forms)
            problems.append(node.place.problem(f"{name} cannot score a `{form}` scenario", f"use {suitable}"))
        if label in found:
            problems.append(node.place.problem(f"two metrics are called {label!r}", "rename one with `as`"))
        options = {
            key: node.setting(key)
            for key, option in info.options.items()
            if node.setting(key, option.default) != option.default
        }
        extract = _read_extract(node["extract"], form, problems) if "extract" in node else None
        found[label] = Metric(name, info.revision, options, extract)
    return found


def _read_extract(node: Node, form: Form, problems: list[Problem]) -> Extract:
    pattern = node.text_setting("pattern", node.literal())
    if form not in TEXT_FORMS:
        problems.append(node.place.problem("`extract` needs generated text", "add `generate`, or remove it"))
    if not pattern:
        problems.append(node.place.problem("`extract` needs a pattern"))
    if "\b" in pattern:
        hint = "in double quotes YAML reads \\b as a backspace; use single quotes"
        problems.append(node.place.problem("the pattern holds a backspace character", hint))
    try:
        regex.compile(pattern)
    except regex.error as error:
        problems.append(node.place.problem(f"`extract` is not a valid regular expression: {error}"))
    return Extract(pattern, node.setting("match", "first"))
