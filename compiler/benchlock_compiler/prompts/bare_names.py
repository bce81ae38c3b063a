"""Catching a column's name that was written without its braces."""

from collections.abc import Collection

from benchlock_compiler.spec.model import Scenario
from benchlock_compiler.templates.template import Template
from benchlock_frozen.errors import BenchlockError, Problem


def refuse_bare_names(scenario: Scenario, columns: Collection[str]) -> None:
    shots = scenario.shots
    labels = list(filter(None, [scenario.group, shots.balance_by if shots else None]))
    texts = [
        *scenario.prompt_templates,
        *scenario.gold_templates,
        *filter(None, [shots.prompt, shots.answer] if shots else []),
    ]
    read = {
        path[-1] if path[0] == "row" else path[0] for t in (*texts, *scenario.variables.values()) for path in t.paths
    }
    names = {*columns, *scenario.variables}
    problems = [_problem(template, template.source) for template in labels if not template.paths]
    for template in texts:
        words = template.source if isinstance(template.source, list) else [template.source]
        if words and all(isinstance(word, str) and word in names for word in words):
            # The choices A to D may well be columns too, but then the prompt shows those columns.
            is_label = template is not scenario.prompt and ("row" in read or set(words) <= read) and scenario.choices
            problems += [] if is_label else [_problem(template, words[0])]
    if problems:
        raise BenchlockError.of(problems)


def _problem(template: Template, name: object) -> Problem:
    hint = f'for a column, write "{{{{ {name} }}}}"; for the word itself, write {{literal: {name}}}'
    return template.place.problem(f"{name!r} is plain text here, not the column of that name", hint)
