"""A judge's rubric, rendered for each item around the place where the response will stand."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from jinja2 import nodes

from benchlock_compiler.spec.tree import Place
from benchlock_compiler.templates.environment import ENVIRONMENT, parse
from benchlock_compiler.templates.template import Scope, Template
from benchlock_compiler.templates.values import with_nulls
from benchlock_frozen.errors import Problem, suggest
from benchlock_frozen.formulas import Formula, FormulaFault
from benchlock_frozen.instances import Instance
from benchlock_frozen.references import Reference

RESPONSE = "response"
GOLD = "gold"
# They differ in case, quotes, spaces and length, so whatever a template does to the response shows.
_MARKS = ("\U0010fffa", " \U0010fffa 'Response' \"<\\>\"\n\U0010fffb ")
_AS_IT_IS = "write {{ response }} as it is; `extract` takes a part of it"


@dataclass(frozen=True)
class Rubric:
    messages: Mapping[str, Template]  # by the field that keeps each
    formulas: Sequence[tuple[Place, Formula]]

    @property
    def reads_gold(self) -> bool:
        names = [*(template.names for template in self.messages.values()), *(each.names for _, each in self.formulas)]
        return any(GOLD in read for read in names)

    def fields_for(self, reference: Reference) -> dict[str, object]:
        scope = {GOLD: list(reference.gold), **reference.fields}
        for place, formula in self.formulas:
            try:
                formula.try_lookups(scope)
            except FormulaFault as fault:
                raise place.error(f"the formula fails: {fault}") from None
        return {field: _around_response(template, with_nulls(scope)) for field, template in self.messages.items()}


def with_rubrics(reference: Reference, instance: Instance, inputs: Iterable[object]) -> Reference:
    return reference


def rubric_sources(inputs: Iterable[object]) -> dict[str, object]:
    rubrics = (entry for entry in inputs if isinstance(entry, Rubric))
    return {field: template.source for rubric in rubrics for field, template in rubric.messages.items()}


def _around_response(template: Template, scope: Scope) -> list[str]:
    first, second = (template.text({**scope, RESPONSE: mark}).split(mark) for mark in _MARKS)
    if first != second:
        raise template.place.error("the rubric changes the response", _AS_IT_IS)
    if len(first) == 1 and RESPONSE in template.names:
        raise template.place.error("the rubric leaves the response out")
    return first


def check_rubric(messages: Sequence[Template], fields: Collection[str]) -> Iterator[Problem]:
    known = [RESPONSE, GOLD, *fields]
    for template in messages:
        for name in sorted(template.names.difference(known, ENVIRONMENT.globals)):
            hint = "a rubric sees the scenario's `reference`, not its row; " + suggest(name, known, "fields")
            yield template.place.problem(f"the rubric has no field {name!r}", hint)
        if RESPONSE in template.names and (line := _inspecting_line(parse(str(template.source)))):
            yield template.place.within(line).problem("a rubric can show the response, but not look into it", _AS_IT_IS)
    if not any(RESPONSE in template.names for template in messages):
        yield messages[-1].place.problem("the rubric never shows the response", "put {{ response }} in it")


def _inspecting_line(parent: nodes.Node) -> int | None:
    """A rubric is rendered before any response exists. It may print one, or hand it to `format` by name."""
    for child in parent.iter_child_nodes():
        is_response = isinstance(child, nodes.Name) and child.name == RESPONSE
        if is_response and not isinstance(parent, nodes.Output | nodes.Keyword):
            return child.lineno
        if line := _inspecting_line(child):
            return line
    return None
