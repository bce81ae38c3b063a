"""What a command is pointed at: a spec, a library name, a frozen folder, or its `instances/` alone."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchlock.results import StrPath
from benchlock_compiler.compilation import CompileOptions, compile_spec
from benchlock_compiler.library import find_spec, library
from benchlock_frozen.benchmark import INSTANCES, MANIFEST, FrozenBenchmark
from benchlock_frozen.cache import cache_folder
from benchlock_frozen.errors import BenchlockError, BenchlockWarning
from benchlock_frozen.instances import HEADER, InstanceSet


@dataclass(frozen=True)
class Target:
    instances: InstanceSet
    benchmark: FrozenBenchmark | None  # None for instances that were handed out without references


def compile_options(
    overrides: Mapping[str, object] | None, limit: int | None, mirror: StrPath | None, allow_code: bool
) -> CompileOptions:
    mirror = mirror or os.environ.get("BENCHLOCK_MIRROR")
    return CompileOptions(overrides or {}, limit, Path(mirror).expanduser() if mirror else None, allow_code)


def compile_into(spec: StrPath, out: Path, options: CompileOptions) -> FrozenBenchmark:
    benchmark, doubts = compile_spec(find_spec(os.fspath(spec)), out, options)
    for doubt in doubts:
        warnings.warn(str(doubt), BenchlockWarning, stacklevel=3)
    return benchmark


@contextmanager
def opened(target: StrPath, options: CompileOptions) -> Iterator[Target]:
    """A spec is compiled into a scratch folder that lasts as long as the block."""
    frozen = _frozen_target(Path(target))
    if frozen is None:
        with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as scratch:
            benchmark = compile_into(target, Path(scratch), options)
            yield Target(benchmark.instances(), benchmark)
    elif options.overrides or options.limit is not None:
        hint = "give --set and --limit to `compile`, or name the spec"
        raise BenchlockError("a frozen benchmark cannot be changed", hint, target)
    else:
        yield frozen


def _frozen_target(folder: Path) -> Target | None:
    if (folder / MANIFEST).is_file():
        benchmark = FrozenBenchmark.open(folder)
        return Target(benchmark.instances(), benchmark)
    for instances in (folder, folder / INSTANCES):
        if (instances / HEADER).is_file():
            return Target(InstanceSet.open(instances), None)
    if folder.is_dir() and str(folder) not in library():
        hint = "name a spec, a library benchmark or a folder that `compile` wrote; if DVC tracks it, run `dvc pull`"
        raise BenchlockError(f"this folder is not a frozen benchmark: it has no {MANIFEST}", hint, folder)
    return None
