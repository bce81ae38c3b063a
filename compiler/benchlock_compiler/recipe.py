"""Hashes of what a scenario was made from. They are outside the version, and tell a diff why it changed."""

from collections.abc import Iterable, Sequence

from benchlock_compiler.items import Item
from benchlock_compiler.spec.model import Scenario
from benchlock_compiler.templates.template import Template
from benchlock_frozen.hashing import digest, digest_of_set

DIGITS = 16


def recipe(scenario: Scenario, items: Sequence[Item], pool: Sequence[Item]) -> dict[str, str]:
    shots = scenario.shots
    texts = [
        scenario.instruction,
        scenario.prompt,
        scenario.cue,
        scenario.choices,
        scenario.contexts,
        scenario.continuation,
    ]
    shot_settings = shots and [shots.count, shots.pick, shots.separator, [item.row_hash for item in pool]]
    ingredients = {
        "template": [_sources(scenario, texts), scenario.answer_separator, scenario.chat, scenario.inline_shots],
        "answer": _sources(scenario, [scenario.answer, scenario.answer_index, scenario.group]),
        "shots": shots and [shot_settings, _sources(scenario, [shots.balance_by, shots.prompt, shots.answer])],
        "rows": digest_of_set(item.id + item.row_hash for item in items),
        "seed": scenario.seed,
    }
    return {name: digest(value)[:DIGITS] for name, value in ingredients.items()}


def _sources(scenario: Scenario, templates: Iterable[Template | None]) -> object:
    """The templates as written, with the variables that they use, directly or not."""
    templates = list(templates)
    names = {name for template in filter(None, templates) for name in template.names}
    used = {}
    for name, variable in reversed(list(scenario.variables.items())):
        if name in names:
            used[name] = variable.source
            names |= variable.names
    return [[template and template.source for template in templates], used]
