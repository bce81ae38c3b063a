"""The library's catalogue."""

from typing import TYPE_CHECKING

from benchlock_compiler.library import library
from benchlock_compiler.spec.layering import read_with_bases

if TYPE_CHECKING:
    import polars as pl


def library_entries() -> list[dict[str, str | None]]:
    specs = {name: read_with_bases(path, [], []) for name, path in library().items()}
    return [
        {"name": name, "description": spec.setting("description"), "license": spec.setting("license")}
        for name, spec in specs.items()
    ]


def list_benchmarks() -> "pl.DataFrame":
    """The library's benchmarks: `name`, `description` and `license`."""
    import polars as pl

    return pl.DataFrame(library_entries())
