"""The compiler's main path: a spec in, a frozen benchmark out."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchlock_compiler.assembly import assemble
from benchlock_compiler.bare_names import refuse_bare_names
from benchlock_compiler.checks.case import Case
from benchlock_compiler.checks.inspector import Finding, Inspector
from benchlock_compiler.checks.rules import COMPILE_RULES
from benchlock_compiler.items import Item, ItemTable, first_units, naming, sampled_units
from benchlock_compiler.library import project_folder
from benchlock_compiler.metric_inputs import for_metrics
from benchlock_compiler.questions import check_numbers, render_question
from benchlock_compiler.recipe import recipe
from benchlock_compiler.shots import ShotPicker
from benchlock_compiler.sources.mirror import Mirror
from benchlock_compiler.sources.reader import SourceReader
from benchlock_compiler.spec.loader import load_spec
from benchlock_compiler.spec.model import Scenario
from benchlock_frozen.benchmark import FrozenBenchmark
from benchlock_frozen.catalogue import Metric
from benchlock_frozen.errors import BenchlockError, Problem
from benchlock_frozen.instances import Instance
from benchlock_frozen.pins import Pins
from benchlock_frozen.references import Reference
from benchlock_frozen.writer import writing_benchmark

SPOOL_BYTES = 16 * 2**20
# Takes a scenario's ignored codes and its metrics.
Inspecting = Callable[[frozenset[str], Mapping[str, Metric]], Inspector]


@dataclass(frozen=True)
class CompileOptions:
    overrides: Mapping[str, object] = field(default_factory=dict)
    limit: int | None = None
    mirror: Path | None = None
    allow_code: bool = False
    locked: bool = False


def _compile_inspector(ignored: frozenset[str], metrics: Mapping[str, Metric]) -> Inspector:
    return Inspector(COMPILE_RULES - ignored)


def compile_spec(
    path: Path, out: Path, options: CompileOptions, inspecting: Inspecting = _compile_inspector
) -> tuple[FrozenBenchmark, list[Finding]]:
    """The frozen benchmark and the doubts about it. On any error `out` stays as it was."""
    if options.limit is not None and options.limit < 1:
        raise BenchlockError(f"the limit must be at least 1, not {options.limit}")
    problems: list[Problem] = []
    findings: list[Finding] = []
    spec = load_spec(path, options.overrides, problems)
    pins = Pins.find(project_folder(path), options.locked)
    sources = SourceReader(Mirror.read(options.mirror), pins, options.allow_code)
    with writing_benchmark(out) as writer:
        failed = set()
        for scenario in spec.scenarios:
            if id(scenario.place) in failed:  # the other cells of a matrix would repeat the message
                continue
            inspector = inspecting(scenario.ignore, scenario.metrics)
            try:
                with _loaded(scenario, sources) as (table, pool):
                    items = _selected(scenario, table.items, options.limit)
                    instances = _instances(scenario, table, items, pool, inspector)
                    made_from = recipe(scenario, table, pool)
                    writer.add_scenario(scenario.name, instances, scenario.metrics, made_from, sorted(scenario.ignore))
            except BenchlockError as error:
                problems += error.problems
                failed.add(id(scenario.place))
            findings += inspector.findings(scenario.name, scenario.places, scenario.place)
        if problems:
            raise BenchlockError.of(sorted(problems, key=lambda problem: (problem.file or "", problem.line or 0)))
        writer.finish(spec.name, spec.aggregates, sources.records, sorted(sources.code))
    return FrozenBenchmark.open(out), findings


@contextmanager
def _loaded(scenario: Scenario, sources: SourceReader) -> Iterator[tuple[ItemTable, ItemTable]]:
    """The scenario's items, and the pool for its shots."""
    with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as spool, tempfile.SpooledTemporaryFile(SPOOL_BYTES) as pool_spool:
        table = pool = ItemTable(scenario, spool)
        table.load(scenario.source, scenario.joins, scenario.where, sources, scenario.id)
        shots = scenario.shots
        if shots and (shots.source or shots.where or shots.joins):
            pool = ItemTable(scenario, pool_spool)
            # Another source has its own ids: joined to the items' answer key, it would show their gold.
            joins, pool_id = ((), None) if shots.source else (scenario.joins, scenario.id)
            pool.load(
                shots.source or scenario.source, (*joins, *shots.joins), shots.where or scenario.where, sources, pool_id
            )
        yield table, pool


def _selected(scenario: Scenario, items: list[Item], limit: int | None) -> list[Item]:
    items = sampled_units(items, scenario.sample, scenario.seed) if scenario.sample else items
    for count in filter(None, (scenario.limit, limit)):
        items = first_units(items, count)
    return items


def _instances(
    scenario: Scenario, table: ItemTable, items: list[Item], pool: ItemTable, inspector: Inspector
) -> Iterator[tuple[Instance, Reference]]:
    refuse_bare_names(scenario, table.row(items[0]).fields)
    picker = ShotPicker(scenario, scenario.shots, pool) if scenario.shots else None
    for item in items:
        row = table.row(item)
        with naming(row):
            scope = table.scope(row, item.id)
            question = render_question(scenario, scope)
            check_numbers(scenario, question)
            shots = picker.shots_for(item, row, question, scope) if picker else ()
            instance, reference = assemble(scenario, item, question, shots, scope)
            reference = for_metrics(reference, scenario.metric_inputs)
        inspector.add(Case(instance, reference, row.origin, tuple(shot.as_item for shot in shots)))
        yield instance, reference
