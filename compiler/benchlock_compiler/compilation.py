"""The compiler's main path: a spec in, a frozen benchmark out."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchlock_compiler.assembly import assemble
from benchlock_compiler.audit import Audit
from benchlock_compiler.items import ItemTable, first_units, naming, sampled_units
from benchlock_compiler.questions import render_question
from benchlock_compiler.shots import ShotPicker
from benchlock_compiler.sources.mirror import Mirror
from benchlock_compiler.sources.reader import SourceReader
from benchlock_compiler.spec.loader import load_spec
from benchlock_compiler.spec.model import Scenario
from benchlock_frozen.benchmark import FrozenBenchmark
from benchlock_frozen.errors import BenchlockError, Problem
from benchlock_frozen.instances import Instance
from benchlock_frozen.references import Reference
from benchlock_frozen.writer import writing_benchmark

SPOOL_BYTES = 16 * 2**20


@dataclass(frozen=True)
class CompileOptions:
    overrides: Mapping[str, object] = field(default_factory=dict)
    limit: int | None = None
    mirror: Path | None = None
    allow_code: bool = False


def compile_spec(path: Path, out: Path, options: CompileOptions) -> tuple[FrozenBenchmark, list[Problem]]:
    """The frozen benchmark and the warnings about it. On any error `out` stays as it was."""
    if options.limit is not None and options.limit < 1:
        raise BenchlockError(f"the limit must be at least 1, not {options.limit}")
    problems: list[Problem] = []
    warnings: list[Problem] = []
    spec = load_spec(path, options.overrides, problems)
    sources = SourceReader(Mirror.read(options.mirror) if options.mirror else Mirror(), options.allow_code)
    with writing_benchmark(out) as writer:
        failed = set()
        for scenario in spec.scenarios:
            if id(scenario.place) in failed:  # the other cells of a matrix would repeat the message
                continue
            audit = Audit(scenario)
            try:
                writer.add_scenario(
                    scenario.name, _instances(scenario, sources, options.limit, audit), scenario.metrics
                )
            except BenchlockError as error:
                problems += error.problems
                failed.add(id(scenario.place))
            warnings += audit.warnings()
        if problems:
            raise BenchlockError.of(sorted(problems, key=lambda problem: (problem.file or "", problem.line or 0)))
        writer.finish(spec.name, spec.aggregates, sources.records, sorted(sources.code))
    return FrozenBenchmark.open(out), warnings


def _instances(
    scenario: Scenario, sources: SourceReader, limit: int | None, audit: Audit
) -> Iterator[tuple[Instance, Reference]]:
    with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as spool, tempfile.SpooledTemporaryFile(SPOOL_BYTES) as pool_spool:
        table = pool = ItemTable(scenario, spool)
        table.load(scenario.source, scenario.where, sources, scenario.id)
        shots = scenario.shots
        if shots and (shots.source or shots.where):
            pool = ItemTable(scenario, pool_spool)
            # Another source need not have the column that `id` reads.
            pool_id = None if shots.source else scenario.id
            pool.load(shots.source or scenario.source, shots.where or scenario.where, sources, pool_id)
        picker = ShotPicker(scenario, shots, pool) if shots else None
        items = sampled_units(table.items, scenario.sample, scenario.seed) if scenario.sample else table.items
        for count in filter(None, (scenario.limit, limit)):
            items = first_units(items, count)
        for item in items:
            row = table.row(item)
            with naming(row):
                scope = table.scope(row, item.id)
                question = render_question(scenario, scope)
                audit.inspect(row, question)
                assembled = assemble(
                    scenario, item, question, picker.shots_for(item, question, scope) if picker else (), scope
                )
            yield assembled
