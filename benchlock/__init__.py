"""Compile benchmarks from YAML into frozen, versioned data, and run them.

The names in `__all__` are the whole public API. They load on first use, so the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlock.api import compile, dry_run, run, score, show
    from benchlock.arena import Battles, battle, bias, rate
    from benchlock.comparing import Comparison, Explanation, Leaderboard, compare, explain, leaderboard
    from benchlock.exporting import export
    from benchlock.family_tables import Families, families
    from benchlock.importing import Imported, import_bigbench, import_lm_eval
    from benchlock.labels import agreement
    from benchlock.listing import list_benchmarks
    from benchlock.profiling import profile
    from benchlock.reporting import report
    from benchlock.results import Benchmark, Run
    from benchlock.review import Diff, check, diff, verify
    from benchlock_compiler.draws import Draw
    from benchlock_frozen.credit import Answer, Credit
    from benchlock_frozen.errors import BenchlockError, BenchlockWarning
    from benchlock_frozen.plugins import metric
    from benchlock_frozen.references import Reference

__all__ = [
    "Answer",
    "Battles",
    "BenchlockError",
    "BenchlockWarning",
    "Benchmark",
    "Comparison",
    "Credit",
    "Diff",
    "Draw",
    "Explanation",
    "Families",
    "Imported",
    "Leaderboard",
    "Reference",
    "Run",
    "agreement",
    "battle",
    "bias",
    "check",
    "compare",
    "compile",
    "diff",
    "dry_run",
    "explain",
    "export",
    "families",
    "import_bigbench",
    "import_lm_eval",
    "leaderboard",
    "list_benchmarks",
    "metric",
    "profile",
    "rate",
    "report",
    "run",
    "score",
    "show",
    "verify",
]
_HOMES = (
    "benchlock_frozen.errors",
    "benchlock_frozen.plugins",
    "benchlock_compiler.draws",
    "benchlock.listing",
    "benchlock.results",
    "benchlock.api",
    "benchlock.comparing",  # before `review`, which imports another `compare`
    "benchlock.review",
    "benchlock.labels",
    "benchlock.importing",
    "benchlock.exporting",
    "benchlock.arena",
    "benchlock.family_tables",
    "benchlock.profiling",
    "benchlock.reporting",
)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'benchlock' has no attribute {name!r}")
    return next(getattr(module, name) for module in map(import_module, _HOMES) if hasattr(module, name))


def __dir__() -> list[str]:
    return list(__all__)
