"""All commands under one program. Each reads its arguments, calls the API and prints the result."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for path in sorted(Path(__file__).parent.glob("*_commands.py"), reverse=True):
    app.add_typer(import_module(f"benchlock.cli.{path.stem}").app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"benchlock {version('benchlock')}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Compile benchmarks from YAML into frozen, versioned data, and run them."""
