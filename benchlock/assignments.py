"""KEY=VALUE arguments, as the command line and `params.yaml` write them."""

from collections.abc import Iterable

from benchlock_frozen.errors import BenchlockError


def spec_overrides(arguments: Iterable[str] | None) -> dict[str, object]:
    from benchlock_compiler.spec.layering import parse_override

    return {key: parse_override(text) for key, text in _pairs(arguments or (), "--set").items()}


def engine_options(arguments: Iterable[str] | None) -> dict[str, str]:
    """One argument may hold several, joined by commas."""
    return _pairs((part.strip() for argument in arguments or () for part in argument.split(",")), "--option")


def _pairs(arguments: Iterable[str], flag: str) -> dict[str, str]:
    found = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not (key and equals):
            raise BenchlockError(f"{flag} takes KEY=VALUE, not {argument!r}")
        found[key] = value
    return found
