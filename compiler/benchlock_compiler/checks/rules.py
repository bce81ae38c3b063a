"""The rules as data, by the code that a spec's `ignore` names."""

from collections.abc import Mapping
from typing import NamedTuple


class Rule(NamedTuple):
    fault: str
    hint: str
    keys: tuple[str, ...]  # a finding is located at the first of these that the scenario has
    on_compile: bool = False  # cheap and grave enough to warn about on every compile


_PROMPT = ("prompt", "contexts", "turns", "text")
_GOLD = ("answer", "answer_index", "continuation")
FEWEST_ITEMS = 30

RULES: Mapping[str, Rule] = {
    "identical-prompts": Rule(
        "all prompts are identical", "a column goes in double braces: {{ column }}", _PROMPT, True
    ),
    "identical-gold": Rule(
        "every item has the same gold, as in a split whose answers are withheld",
        "use a split with public answers, or put the column in double braces: {{ column }}",
        _GOLD,
        True,
    ),
    "blank-gold": Rule("a gold answer is blank, and nothing will match it", "drop such rows with `where`", _GOLD, True),
    "doubled-space": Rule(
        "two spaces stand between the prompt and its answer",
        "trim the prompt's end and the answer's start, or set `answer_separator: ''`",
        _PROMPT,
        True,
    ),
    "typed-backslash": Rule(
        "a backslash and an n stand where a newline was probably meant",
        "YAML reads \\n as a newline only in double quotes",
        _PROMPT,
        True,
    ),
    "trailing-space": Rule(
        "the prompt ends in a space", "a word's token includes the space before it, so leave it out", ("cue", *_PROMPT)
    ),
    "duplicate-item": Rule("an item repeats another, and counts twice", "remove the copy", ("source",)),
    "conflicting-gold": Rule("identical prompts have different gold", "correct one, or list both answers", _GOLD),
    "shot-overlap": Rule("a shot is also a test item", "draw the shots from a `source` of their own", ("shots",)),
    "leaking-shots": Rule(
        "lm-evaluation-harness would show the item, or a copy, among its shots; here that shot is left out",
        "these prompts differ from the harness's on purpose",
        ("shots",),
        True,
    ),
    "gold-in-prompt": Rule("the gold is visible in its own prompt", "remove the field that gives it away", _PROMPT),
    "lopsided-answers": Rule(
        "one position is gold far more often than chance", "shuffle the options: `| shuffle('options')`", _GOLD
    ),
    "duplicate-choice": Rule("two choices of an item are the same", "correct the row", ("choices", "contexts")),
    "gold-too-long": Rule("`max_tokens` is too small for the gold", "raise `generate.max_tokens`", ("generate",)),
    "stop-in-gold": Rule("a stop string is inside the gold", "choose a stop that no answer holds", ("generate",)),
    "few-items": Rule(
        f"fewer than {FEWEST_ITEMS} independent items give too wide an interval to be useful", "add items", ("source",)
    ),
    "evidence-cut": Rule(
        "the evidence was cut away, so the item cannot be answered", "name it in `length.keep`", ("length",)
    ),
    "underfilled": Rule(
        "the material ran out, so prompts are short of their length", "add material", ("length",), True
    ),
    "skipped-items": Rule(
        "items were left out for want of material, so lengths hold different items", "add material", ("length",), True
    ),
    "nothing-fits": Rule(
        "a piece is so large that none is shown, or half of the budget stays empty",
        "raise the length, or cut finer",
        ("length",),
        True,
    ),
    "dropped-shots": Rule("shots were dropped to fit", "raise `shots.fit.tokens`", ("shots",), True),
    "idle-perturbation": Rule(
        "a perturbation changes no item, so it shows nothing", "check its `fields` and `words`", ("perturb",), True
    ),
    "gold-loses-marks": Rule(
        "a metric does not give the gold answer full marks", "check the metric's `extract` and options", ("metrics",)
    ),
}
COMPILE_RULES = frozenset(code for code, rule in RULES.items() if rule.on_compile)
