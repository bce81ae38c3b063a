"""Where a run goes if no folder is named."""

from pathlib import Path


def benchmark_runs(target: str) -> Path:
    source = Path(target).resolve()
    name = source.stem if source.exists() else source.name  # a library name such as longproc/0.5k has no suffix
    return Path("runs", source.parent.name if source.name == "instances" else name)


def model_name(model: str) -> str:
    return Path(model).resolve().name
