"""An aggregate's `by`: writing it out as one plain aggregate for each value of an axis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchlock_compiler.spec.aggregates import is_named
from benchlock_compiler.spec.model import Scenario
from benchlock_compiler.spec.tree import Node
from benchlock_frozen.errors import suggest

# What a member stands for, by the axis's value.
_Members = dict[str, list[str]]


def written_out(aggregates: Mapping[str, Node], scenarios: Sequence[Scenario]) -> dict[str, Node]:
    def by_value(name: str, chain: tuple[str, ...] = ()) -> _Members:
        node = aggregates[name]
        if name in chain:
            raise node.place.error(f"the aggregate {name!r} includes itself")
        found = [(member, of_member(member, node["by"], (*chain, name))) for member in node["mean"].elements]
        values = dict.fromkeys(value for _, members in found for value in members)
        for member, members in found:
            if lacking := [value for value in values if value not in members]:
                cause = f"{member.text} has no score at {node['by'].text}={lacking[0]}, so the means would not compare"
                raise member.place.error(cause, "give every member the same values")
        return {value: [entry for _, members in found for entry in members[value]] for value in values}

    def of_member(member: Node, axis: Node, chain: tuple[str, ...]) -> _Members:
        if member.text not in aggregates:
            return _scores(member, axis, scenarios, list(aggregates))
        if aggregates[member.text].setting("by") != axis.text:
            raise member.place.error(f"{member.text} is not split by {axis.text}", f"give it `by: {axis.text}` too")
        return {value: [f"{member.text}/{axis.text}={value}"] for value in by_value(member.text, chain)}

    cells = {
        name: {f"{name}/{node['by'].text}={value}": members for value, members in by_value(name).items()}
        for name, node in aggregates.items()
        if "by" in node
    }
    plain: dict[str, Node] = {}
    for name, node in aggregates.items():
        if name in cells:
            plain |= {cell: _with_mean(node, _nodes(texts, node["mean"])) for cell, texts in cells[name].items()}
        else:
            members = [_nodes(list(cells.get(entry.text, [entry.text])), entry) for entry in node["mean"].elements]
            plain[name] = _with_mean(node, [entry for nodes in members for entry in nodes])
    return plain


def _scores(member: Node, axis: Node, scenarios: Sequence[Scenario], aggregates: list[str]) -> _Members:
    pattern, _, label = member.text.rpartition(".")
    members: _Members = {}
    for scenario in (entry for entry in scenarios if label in entry.metrics and is_named(entry.name, pattern)):
        if axis.text not in scenario.axes:
            cause = f"{scenario.name} has no axis {axis.text!r}"
            raise axis.place.error(cause, suggest(axis.text, scenario.axes, "axes"))
        members.setdefault(scenario.axes[axis.text], []).append(f"{scenario.name}.{label}")
    if not members:
        known = dict.fromkeys(f"{entry.name.partition('/')[0]}.{key}" for entry in scenarios for key in entry.metrics)
        hint = suggest(member.text, [*known, *aggregates], "scores")
        raise member.place.error(f"there is no score {member.text!r}", hint)
    return members


def _nodes(texts: Sequence[str], like: Node) -> list[Node]:
    return [Node(text, like.place, text) for text in texts]


def _with_mean(aggregate: Node, members: list[Node]) -> Node:
    return replace(aggregate, value=aggregate.entries | {"mean": replace(aggregate["mean"], value=members)})
