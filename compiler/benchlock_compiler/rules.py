"""What a benchmark can be warned about, by the code that a spec's `ignore` names."""

from collections.abc import Mapping
from typing import NamedTuple


class Rule(NamedTuple):
    fault: str
    hint: str


RULES: Mapping[str, Rule] = {
    "identical-prompts": Rule("all prompts are identical", "a column goes in double braces: {{ column }}"),
    "blank-gold": Rule("a gold answer is blank, and nothing will match it", "drop such rows with `where`"),
    "doubled-space": Rule(
        "two spaces stand between the prompt and its answer",
        "trim the prompt's end and the answer's start, or set `answer_separator: ''`",
    ),
}
