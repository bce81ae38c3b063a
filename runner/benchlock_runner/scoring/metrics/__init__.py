"""The catalogue's metrics: each turns one answer into its contribution to a score."""

from importlib import import_module
from pkgutil import iter_modules

from benchlock_runner.scoring.metrics.registry import SCORERS

__all__ = ["SCORERS"]

for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)  # which registers its scorers
