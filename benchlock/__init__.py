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
_HOMES = {
    "benchlock.api": ("compile", "dry_run", "run", "score", "show"),
    "benchlock.arena": ("Battles", "battle", "bias", "rate"),
    "benchlock.comparing": ("Comparison", "Explanation", "Leaderboard", "compare", "explain", "leaderboard"),
    "benchlock.exporting": ("export",),
    "benchlock.family_tables": ("Families", "families"),
    "benchlock.importing": ("Imported", "import_bigbench", "import_lm_eval"),
    "benchlock.labels": ("agreement",),
    "benchlock.listing": ("list_benchmarks",),
    "benchlock.profiling": ("profile",),
    "benchlock.reporting": ("report",),
    "benchlock.results": ("Benchmark", "Run"),
    "benchlock.review": ("Diff", "check", "diff", "verify"),
    "benchlock_compiler.draws": ("Draw",),
    "benchlock_frozen.credit": ("Answer", "Credit"),
    "benchlock_frozen.errors": ("BenchlockError", "BenchlockWarning"),
    "benchlock_frozen.plugins": ("metric",),
    "benchlock_frozen.references": ("Reference",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'benchlock' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
