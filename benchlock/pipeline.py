"""Generating `dvc.yaml`: compile, run and score stages over the benchmarks and models in `params.yaml`."""

import io
import os
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from benchlock.assignments import spec_overrides
from benchlock_compiler.compilation import CompileOptions
from benchlock_compiler.dependencies import dependencies
from benchlock_compiler.library import find_spec, is_in_library
from benchlock_compiler.spec.schema import NAME_PATTERN
from benchlock_compiler.spec.tree import Node, read_text, read_yaml
from benchlock_compiler.spec.validation import violations
from benchlock_frozen.errors import BenchlockError, Problem, first_line
from benchlock_frozen.publishing import publishing

PARAMS = "params.yaml"
PIPELINE = "dvc.yaml"
ARTIFACTS = "artifacts"
_MARK = {"generated_by": "benchlock pipeline"}
_CHECK = "benchlock pipeline --check"
_HEADER = "# `benchlock pipeline` writes the stages that carry its mark, and keeps all others.\nstages: {}\n"
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_TEXTS = {"type": "array", "items": _TEXT}


def _section(flags: dict[str, Any], required: str) -> dict[str, Any]:
    """An entry's keys are the flags of its command."""
    entry = {"type": "object", "properties": flags, "required": [required], "additionalProperties": False}
    return {"type": "object", "additionalProperties": entry, "propertyNames": {"pattern": NAME_PATTERN}}


_PARAMS_SCHEMA = {
    "type": "object",
    "required": ["benchmarks", "models"],
    "properties": {
        "benchmarks": _section(
            {"spec": _TEXT, "limit": {"type": "integer"}, "set": _TEXTS, "mirror": _TEXT, "allow-code": _FLAG}, "spec"
        ),
        "models": _section(
            {"model": _TEXT, "engine": _TEXT, "dtype": _TEXT, "device": _TEXT, "chat": _FLAG, "option": _TEXT}, "model"
        ),
    },
}
Stage = dict[str, Any]


def write_pipeline(folder: Path) -> None:
    document = _read_pipeline(folder)
    generated = _generated_stages(folder)
    stages = document.setdefault("stages", {})
    for name, stage in list(stages.items()):
        if _is_generated(stage):
            del stages[name]
        elif name in generated:
            raise BenchlockError(f"a stage of your own is called {name!r}", "rename it", folder / PIPELINE)
    stages.update(generated)
    if hasattr(stages, "fa"):
        stages.fa.set_block_style()
    text = io.StringIO()
    _yaml().dump(document, text)
    with publishing(folder, [PIPELINE]) as staging:
        (staging / PIPELINE).write_text(text.getvalue(), encoding="utf-8", newline="\n")


def check_pipeline(folder: Path) -> None:
    stages = _read_pipeline(folder).get("stages") or {}
    present = {name: stage for name, stage in stages.items() if _is_generated(stage)}
    generated = _generated_stages(folder)
    if stale := [name for name in {**generated, **present} if present.get(name) != generated.get(name)]:
        cause = f"these stages no longer match {PARAMS} and the files that the specs read: {', '.join(stale)}"
        raise BenchlockError(cause, "run `benchlock pipeline` to write them again", folder / PIPELINE)


def _is_generated(stage: Any) -> bool:
    return isinstance(stage, dict) and stage.get("meta") == _MARK


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    return yaml


def _read_pipeline(folder: Path) -> Any:
    path = folder / PIPELINE
    try:
        document = _yaml().load(read_text(path) if path.is_file() else "") or _yaml().load(_HEADER)
    except YAMLError as error:
        raise BenchlockError(f"this is not valid YAML: {first_line(error)}", None, path) from None
    if not isinstance(document, dict) or not isinstance(document.get("stages", {}), dict):
        raise BenchlockError("this is not a DVC pipeline: `stages` must be a mapping", None, path)
    return document


def _generated_stages(folder: Path) -> dict[str, Stage]:
    if not (folder / PARAMS).is_file():
        raise BenchlockError("the file is missing", "it lists the `benchmarks` and the `models`", folder / PARAMS)
    problems: list[Problem] = []
    params = read_yaml(folder / PARAMS, problems)
    if problems := problems + [violation.problem for violation in violations(params, _PARAMS_SCHEMA)]:
        raise BenchlockError.of(problems)
    with chdir(folder):  # as DVC does, so relative paths mean the same to both
        return {name: stage | {"meta": dict(_MARK)} for name, stage in _stages(params)}


def _stages(params: Node) -> Iterator[tuple[str, Stage]]:
    yield "check-pipeline", {"cmd": _CHECK, "params": ["benchmarks", "models"]}
    for name, benchmark in params["benchmarks"].entries.items():
        frozen = f"{ARTIFACTS}/frozen/{name}"
        yield (
            f"compile-{name}",
            {
                "cmd": [_CHECK, f"benchlock compile {_compile_arguments(name, benchmark)} --out {frozen}"],
                "deps": _compile_dependencies(benchmark),
                "outs": [frozen],
            },
        )
        for label, model in params["models"].entries.items():
            run = f"{ARTIFACTS}/runs/{name}/{label}"
            responses = [f"{run}/run.json", f"{run}/responses.parquet"]
            local_model = [_relative(path) for path in [Path(model.setting("model"))] if path.exists()]
            yield (
                f"run-{name}-on-{label}",
                {
                    "cmd": f"benchlock run {frozen}/instances ${{models.{label}}} --no-score --out {run}",
                    "deps": [f"{frozen}/instances", *local_model],
                    "outs": responses,
                },
            )
            yield (
                f"score-{name}-on-{label}",
                {
                    "cmd": f"benchlock score {run} --benchmark {frozen}",
                    "deps": [f"{frozen}/manifest.json", f"{frozen}/references", *responses],
                    "outs": [f"{run}/scores.parquet"],
                    "metrics": [{f"{run}/scores.json": {"cache": False}}],
                },
            )


def _compile_arguments(name: str, benchmark: Node) -> str:
    """References to the values, not the values, so that `dvc exp run -S` can change them."""

    def reference(key: str, node: Node) -> str:
        if set(node.text) & set('"$`\\'):
            hint = "write it in a spec that `extends` this one"
            raise node.place.error(f"a shell would change the quotes, $ or backslash in {node.text!r}", hint)
        return f'"${{benchmarks.{name}.{key}}}"'

    words = [reference("spec", benchmark["spec"])]
    words += [f"--{key} {reference(key, benchmark[key])}" for key in ("limit", "mirror") if key in benchmark]
    sets = benchmark["set"].elements if "set" in benchmark else []
    words += [f"--set {reference(f'set[{index}]', node)}" for index, node in enumerate(sets)]
    return " ".join(words + ["--allow-code"] * benchmark.setting("allow-code", False))


def _compile_dependencies(benchmark: Node) -> list[str]:
    mirror = benchmark.setting("mirror")
    overrides = spec_overrides(benchmark.setting("set"))
    found = dependencies(
        find_spec(benchmark.setting("spec")), CompileOptions(overrides, mirror=mirror and Path(mirror))
    )
    here = Path.cwd()
    # A glob's folder stands for its files, so that DVC sees a new one. It must not hold the outputs.
    folders = [path for path in found.searched if not (here / ARTIFACTS).is_relative_to(path.resolve())]
    paths = [
        path
        for path in (*found.files, *folders)
        if not any(
            path.resolve() != other.resolve() and path.resolve().is_relative_to(other.resolve()) for other in folders
        )
        and (not is_in_library(path) or (path.resolve().is_relative_to(here) and "site-packages" not in path.parts))
    ]
    return sorted(set(map(_relative, paths)))


def _relative(path: Path) -> str:
    return Path(os.path.relpath(path)).as_posix()
