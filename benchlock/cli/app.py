"""All commands under one program. Each reads its arguments, calls the API and prints the result."""

from typing import Annotated

from typer import Exit, Option, Typer

from benchlock.cli import project_commands, review_commands, run_commands

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (run_commands, review_commands, project_commands):
    app.add_typer(commands.app)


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
