"""Reading a spec's `aggregates`."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter

from benchlock_compiler.spec.tree import Node
from benchlock_frozen.aggregates import Aggregate
from benchlock_frozen.catalogue import Metric
from benchlock_frozen.errors import Problem, suggest
from benchlock_frozen.plugins import metric_info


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
        order = list(TopologicalSorter({name: entry.aggregates for name, entry in found.items()}).static_order())
    except CycleError as error:
        name = error.args[1][0]
        problems.append(aggregates[name].place.problem(f"the aggregate {name!r} includes itself"))
        return found
    ranges: dict[str, set[tuple[float, float]]] = {}
    for name in order:
        own = {metrics[scenario][label].range for scenario, label in found[name].scores}
        ranges[name] = own.union(*(ranges[nested] for nested in found[name].aggregates))
        if len(ranges[name]) > 1:
            scales = " and ".join(f"{low:g} to {high:g}" for low, high in sorted(ranges[name]))
            hint = "rescale the judge's `value`, and set its `range` to match"
            problems.append(aggregates[name].place.problem(f"{name!r} would average scores of {scales}", hint))
    return found


def _matching_scores(
    member: Node, metrics: Mapping[str, Mapping[str, Metric]], aggregates: list[str], problems: list[Problem]
) -> list[tuple[str, str]]:
    pattern, _, label = member.text.rpartition(".")
    scores = [
        (scenario, label) for scenario, labels in metrics.items() if label in labels and is_named(scenario, pattern)
    ]
    if not scores:
        known = dict.fromkeys(
            f"{_family(scenario)}.{entry}" for scenario, labels in metrics.items() for entry in labels
        )
        hint = suggest(member.text, [*known, *aggregates], "scores")
        problems.append(member.place.problem(f"there is no score {member.text!r}", hint))
    elif not all(metric_info(metrics[scenario][label].name).is_share for scenario, _ in scores):
        cause = f"{member.text} cannot be averaged: aggregates take scores between 0 and 1"
        problems.append(member.place.problem(cause))
    return scores


def is_named(scenario: str, pattern: str) -> bool:
    return pattern in (scenario, _family(scenario)) or fnmatchcase(scenario, pattern)


def _family(scenario: str) -> str:
    return scenario.partition("/")[0]
