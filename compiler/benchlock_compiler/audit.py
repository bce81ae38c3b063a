"""Faults that show only once a scenario is rendered."""

from collections import Counter

from benchlock_compiler.questions import Question
from benchlock_compiler.rules import RULES
from benchlock_compiler.sources.model import Row
from benchlock_compiler.spec.model import Scenario
from benchlock_frozen.errors import Problem, shorten
from benchlock_frozen.numerals import last_number


class Audit:
    """Raises for what would make the score wrong, and counts what only might."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._needs_numbers = any(metric.name == "number_match" for metric in scenario.metrics.values())
        self._word_templates = [t for t in (*scenario.prompt_templates, *scenario.gold_templates) if t.constant]
        self._counts: Counter[str] = Counter()
        self._first_origins: dict[str, str] = {}
        self._prompts: set[tuple[str, ...]] = set()
        self._items = 0

    def inspect(self, row: Row, question: Question) -> None:
        self._refuse_column_names(row, question)
        for gold in question.gold if self._needs_numbers else ():
            if last_number(gold) is None:
                place = (self._scenario.answer or self._scenario).place
                raise place.error(f"number_match needs a number, and the answer is {shorten(gold)}")
        self._items += 1
        if len(self._prompts) < 2:
            self._prompts.add(question.prompts)
        self._first_origins.setdefault("identical-prompts", row.origin)
        if not all(gold.strip() for gold in question.gold):
            self._count("blank-gold", row)
        if self._has_doubled_space(question):
            self._count("doubled-space", row)

    def warnings(self) -> list[Problem]:
        scenario = self._scenario
        counts = self._counts | Counter({"identical-prompts": self._items * (self._items > len(self._prompts) == 1)})
        found = []
        for code, count in counts.items():
            if code not in scenario.ignore:
                template = scenario.answer if code == "blank-gold" else scenario.prompt or scenario.contexts
                extent = f"{count} of {self._items} items of {scenario.name}, first {self._first_origins[code]}"
                hint = f"{RULES[code].hint}; to allow it, write `ignore: [{code}]`"
                found.append((template or scenario).place.problem(f"{RULES[code].fault} ({extent})", hint))
        return found

    def _refuse_column_names(self, row: Row, question: Question) -> None:
        for template in self._word_templates:
            if (name := template.constant) in row.fields and name not in (question.choices or ()):
                hint = f'for the column, write "{{{{ {name} }}}}"; for the word itself, write {{literal: {name}}}'
                raise template.place.error(f"{name!r} is plain text here, though a column has that name", hint)

    def _has_doubled_space(self, question: Question) -> bool:
        scenario = self._scenario
        if scenario.generate and not scenario.shots:
            return False
        answers = question.gold if scenario.generate else question.choices or question.gold
        endings = [(prompt + question.cue)[-1:] + scenario.answer_separator for prompt in question.prompts]
        return any("  " in ending + answer[:1] for ending in endings for answer in answers)

    def _count(self, code: str, row: Row) -> None:
        self._counts[code] += 1
        self._first_origins.setdefault(code, row.origin)
