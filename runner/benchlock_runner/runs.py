"""Making and rescoring a run's folder: the one place where execution and scoring meet."""

import shutil
from dataclasses import asdict
from pathlib import Path

from benchlock_frozen import benchmark as frozen
from benchlock_frozen.benchmark import FrozenBenchmark
from benchlock_frozen.documents import is_document, write_json
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.instances import InstanceSet
from benchlock_frozen.publishing import publishing
from benchlock_frozen.runs import BENCHMARK, ENTRIES, RUN, TIMINGS, StoredRun, write_run
from benchlock_frozen.scores import ITEM_SCORES, SCORES
from benchlock_runner.execution.engine import Engine
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.session import Session
from benchlock_runner.scoring.run_scores import write_scores


def make_run(
    instances: InstanceSet,
    benchmark: FrozenBenchmark | None,
    engine: Engine,
    chat: bool,
    score: bool,
    out: Path,
    progress: Progress,
) -> StoredRun:
    """The run keeps a copy of `benchmark`, so it can be scored again wherever it goes."""
    with publishing(out, ENTRIES) as staging:
        if benchmark:
            _copy(benchmark, staging / BENCHMARK)
        responses, provenance, timings = Session(instances, engine, chat).run(progress)
        write_run(staging, instances.name, instances.prompt_hash, chat, provenance, responses)
        write_json(staging / TIMINGS, asdict(timings))
        if benchmark and score:
            write_scores(StoredRun.open(staging), FrozenBenchmark.open(staging / BENCHMARK), staging)
    return StoredRun.open(out)


def _copy(benchmark: FrozenBenchmark, target: Path) -> None:
    for scenario in benchmark.scenarios:
        benchmark.references(scenario)  # damage should show before the model runs, not after
    for name in (frozen.INSTANCES, frozen.REFERENCES):
        for path in sorted((benchmark.folder / name).rglob("*")):
            if path.is_file():
                copy = target / path.relative_to(benchmark.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    shutil.copyfile(benchmark.folder / frozen.MANIFEST, target / frozen.MANIFEST)


def check_replaceable(out: Path, model: str, overwrite: bool) -> None:
    """Refuse to replace what is not ours, or another model's run. A replay costs nothing to repeat."""
    if not is_document(out / RUN, "prompt_hash"):
        for name in (RUN, BENCHMARK):
            if (out / name).exists():
                cause = "this is not part of a run, and would be replaced"
                raise BenchlockError(cause, "move it away, or choose another --out", out / name)
    elif not overwrite:
        previous = StoredRun.open(out).provenance
        if previous.engine != "replay" and previous.model != model:
            hint = "choose another --out, or replace it with --overwrite"
            raise BenchlockError(f"the folder holds a run of another model, {previous.model}", hint, out)


def rescore(folder: Path, benchmark: Path | None, out: Path | None) -> Path:
    """Returns the folder that holds the new scores."""
    run = StoredRun.open(folder)
    if benchmark is None and not (folder / BENCHMARK).is_dir():
        hint = "name the frozen benchmark with --benchmark DIR"
        raise BenchlockError("the run was made from instances alone, so it holds no references", hint, folder)
    scoring = FrozenBenchmark.open(benchmark or folder / BENCHMARK)
    with publishing(out or folder, (ITEM_SCORES, SCORES)) as staging:
        write_scores(run, scoring, staging)
    return out or folder
