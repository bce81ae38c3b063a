"""Reading a spec's `metrics` and `aggregates`."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter

import regex

from benchlock_compiler.spec.tree import Node
from benchlock_frozen.catalogue import CATALOGUE, TEXT_FORMS, Aggregate, Extract, Form, Metric
from benchlock_frozen.errors import Problem, suggest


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


def read_aggregates(
    aggregates: Mapping[str, Node], metrics: Mapping[str, Mapping[str, Metric]], problems: list[Problem]
) -> dict[str, Aggregate]:
    """`metrics` holds each scenario's metrics by label."""
    found = {}
    for name, node in aggregates.items():
        scores: list[tuple[str, str]] = []
        nested = []
        for member in node["mean"].elements:
            if member.text in aggregates:
                nested.append(member.text)
            else:
                scores += _matching_scores(member, metrics, list(aggregates), problems)
        found[name] = Aggregate(
            tuple(dict.fromkeys(scores)), tuple(dict.fromkeys(nested)), node.setting("weight", "equal")
        )
    try:
        TopologicalSorter({name: aggregate.aggregates for name, aggregate in found.items()}).prepare()
    except CycleError as error:
        name = error.args[1][0]
        problems.append(aggregates[name].place.problem(f"the aggregate {name!r} includes itself"))
    return found


def _matching_scores(
    member: Node, metrics: Mapping[str, Mapping[str, Metric]], aggregates: list[str], problems: list[Problem]
) -> list[tuple[str, str]]:
    pattern, _, label = member.text.rpartition(".")
    scores = [
        (scenario, label)
        for scenario, labels in metrics.items()
        if label in labels and (pattern in (scenario, _family(scenario)) or fnmatchcase(scenario, pattern))
    ]
    if not scores:
        known = dict.fromkeys(
            f"{_family(scenario)}.{entry}" for scenario, labels in metrics.items() for entry in labels
        )
        hint = suggest(member.text, [*known, *aggregates], "scores")
        problems.append(member.place.problem(f"there is no score {member.text!r}", hint))
    elif not all(CATALOGUE[metrics[scenario][label].name].is_share for scenario, _ in scores):
        cause = f"{member.text} cannot be averaged: aggregates take scores between 0 and 1"
        problems.append(member.place.problem(cause))
    return scores


def _family(scenario: str) -> str:
    return scenario.partition("/")[0]
