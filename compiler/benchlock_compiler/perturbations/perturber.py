"""One perturbation applied to a scenario's items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchlock_compiler.draws import Draw
from benchlock_compiler.perturbations.editors import edit_of
from benchlock_compiler.perturbations.fields import changed_fields, shown_fields, value_at, with_value
from benchlock_compiler.perturbations.kinds import KINDS
from benchlock_compiler.questions import Question
from benchlock_compiler.sources.reader import SourceReader
from benchlock_compiler.spec.model import Perturbation, Scenario
from benchlock_compiler.templates.template import Scope
from benchlock_compiler.templates.values import Null
from benchlock_frozen.errors import shorten
from benchlock_frozen.plugins import metric_info


@dataclass(frozen=True)
class Change:
    fields: Mapping[str, Any]  # new values for the row's fields or the variables
    # Takes the question of the changed fields and the item's own. Gives the one to ask, with its gold.
    question: Callable[[Question, Question], Question] = lambda changed, own: changed
    changes_reference: bool = True


class Perturber:
    def __init__(self, scenario: Scenario, perturbation: Perturbation, sources: SourceReader) -> None:
        self.settings = perturbation
        self._edit = edit_of(perturbation, sources)
        self._paths = perturbation.fields or shown_fields(scenario)
        if scenario.length and scenario.length.keep and (scenario.length.fill,) in self._paths:
            self._paths = [*self._paths, *scenario.length.keep.paths]  # so that it still equals its copy in the fill
        self._rewrites_gold = KINDS[perturbation.name].rewrites_gold
        self._has_own_choices = bool(scenario.choices and scenario.choices.names - scenario.matrix.keys())
        self._wants_all_gold = any(metric_info(metric.name).gold == "all" for metric in scenario.metrics.values())
        # The gold of a changed text is found from the item's own, as it may no longer match a changed choice.
        is_derived = self._edit or perturbation.name == "option_order"
        self.scenario = perturbation.format or (
            replace(scenario, answer=None, answer_index=None) if is_derived else scenario
        )

    def change(self, scope: Scope, item_id: str) -> Change | None:
        draw = Draw(self.scenario.seed, f"{self.settings.label} of {item_id}")
        values = [value_at(path, scope, self.settings) for path in self.settings.fields]
        if edit := self._edit:
            return self._of_texts(scope, lambda text: edit(text, draw))
        if self.settings.name == "option_order":
            return self._of_order(scope, values, draw)
        return self._of_contrast(scope, draw) if self.settings.edits else Change({})

    def _of_texts(self, scope: Scope, edit: Callable[[str], str]) -> Change:
        def question(changed: Question, own: Question) -> Question:
            if own.choices:
                rewrites = self._rewrites_gold and self._has_own_choices and changed.choices == own.choices
                choices = tuple(map(edit, own.choices)) if rewrites else changed.choices or ()
                # Two choices that now read alike would make the item unanswerable, not harder.
                is_sound = len(choices) == len(own.choices) and len(set(choices)) == len(set(own.choices))
                return _with_gold(replace(changed, choices=choices), own.gold_index) if is_sound else own
            if changed.continuation is not None or self.scenario.form == "text":
                return replace(changed, gold_index=own.gold_index)
            rewritten = tuple(map(edit, own.gold)) if self._rewrites_gold else own.gold
            # An answer that the model knows, and need not read, is still right in its own words.
            gold = rewritten if self._wants_all_gold else tuple(dict.fromkeys((*rewritten, *own.gold)))
            return replace(changed, gold=gold)

        return Change(changed_fields(scope, self._paths, edit), question, changes_reference=False)

    def _of_order(self, scope: Scope, values: Sequence[Any], draw: Draw) -> Change:
        def order(count: int) -> list[int]:
            drawn = draw.shuffle("order", range(count))
            return drawn if drawn != sorted(drawn) else [*drawn[1:], *drawn[:1]]

        options = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        moved = [options[index] for index in order(len(options))]
        fields: Mapping[str, Any] = scope
        for path, value in zip(self.settings.fields, moved if options is values else [moved], strict=False):
            fields = with_value(fields, path, value)

        def question(changed: Question, own: Question) -> Question:
            choices = own.choices or ()
            if values and len(options) != len(choices):
                cause = f"`fields` holds {len(options)} options, and there are {len(choices)} choices"
                raise self.settings.place.error(cause, "name the list of options, or the column of each")
            if values and changed.choices == choices and changed.prompts == own.prompts:
                return own
            positions = order(len(choices))
            if not values:
                changed = replace(changed, choices=tuple(choices[index] for index in positions))
            elif (shown := changed.choices or ()) != choices:  # they are the options' texts, and not their labels
                if sorted(shown) != sorted(choices):
                    raise self.settings.place.error("the choices are no longer the same once `fields` is reordered")
                return _with_gold(changed, [index for index, text in enumerate(shown) if text in own.gold])
            return _with_gold(changed, [positions.index(index) for index in own.gold_index or ()])

        return Change({path[0]: fields[path[0]] for path in self.settings.fields}, question)

    def _of_contrast(self, scope: Scope, draw: Draw) -> Change | None:
        template = self.settings.edits
        assert template
        value = template.value(scope)
        edits = [] if isinstance(value, Null) else value if isinstance(value, list) else [value]
        if not all(isinstance(edit, dict) for edit in edits):
            raise template.place.error(f"`edits` must map fields to their new values, not be {shorten(value)}")
        # A join that finds no edit leaves nulls, and a table leaves blanks.
        if not (edits := [edit for edit in edits if edit and not any(new in (None, "") for new in edit.values())]):
            return None
        chosen = draw.choice("edit", edits)
        for name in chosen:
            value_at((name,), scope, self.settings)
        return Change(chosen)


def _with_gold(question: Question, indices: Sequence[int] | None) -> Question:
    choices = question.choices or ()
    return replace(question, gold=tuple(choices[index] for index in indices or ()), gold_index=tuple(indices or ()))
