"""From a scenario's items to its instances: shots, length, and rendering."""

from collections.abc import Iterable, Iterator

from benchlock_compiler.assembly import assemble
from benchlock_compiler.bare_names import refuse_bare_names
from benchlock_compiler.checks.case import Case
from benchlock_compiler.items import Item, ItemTable
from benchlock_compiler.length.fitting import LengthFitter
from benchlock_compiler.metric_inputs import for_metrics
from benchlock_compiler.questions import check_numbers, render_question
from benchlock_compiler.shots import Shot, ShotPicker
from benchlock_compiler.sources.model import naming
from benchlock_compiler.spec.model import Scenario
from benchlock_compiler.variants import Variant


def cases(
    scenario: Scenario, table: ItemTable, items: list[Item], pool: ItemTable, fitter: LengthFitter | None
) -> Iterator[Case]:
    refuse_bare_names(scenario, table.row(items[0]).fields)
    picker = ShotPicker(scenario, scenario.shots, pool) if scenario.shots else None
    for item in items:
        row = table.row(item)
        with naming(row):
            scope = table.scope(row, item.id)
            shots: Iterable[Shot] = ()
            if picker:
                scope = picker.with_labels(scope)
                shots = picker.shots_for(item, row, scope)
            variants = fitter.variants(item.id, scope, shots) if fitter else [Variant({}, scope, list(shots))]
            made = [_case(scenario, item, variant, row.origin) for variant in variants]
        yield from made


def _case(scenario: Scenario, item: Item, variant: Variant, origin: str) -> Case:
    question = render_question(scenario, variant.scope)
    check_numbers(scenario, question)
    instance, reference = assemble(scenario, item, question, variant)
    reference = for_metrics(reference, scenario.metric_inputs)
    return Case(instance, reference, origin, tuple(shot.as_item for shot in variant.shots))
