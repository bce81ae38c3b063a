"""The engines by name."""

from collections.abc import Callable, Mapping

from benchlock_frozen.errors import BenchlockError, suggest
from benchlock_runner.execution.engine import Engine, EngineSettings
from benchlock_runner.execution.engines.replay import ReplayEngine
from benchlock_runner.execution.engines.transformers.engine import TransformersEngine

ENGINES: Mapping[str, Callable[[EngineSettings], Engine]] = {"transformers": TransformersEngine, "replay": ReplayEngine}


def open_engine(name: str, settings: EngineSettings) -> Engine:
    if name not in ENGINES:
        raise BenchlockError(f"there is no engine {name!r}", suggest(name, ENGINES, "engines"))
    return ENGINES[name](settings)
