"""One instance of an item, ready to be rendered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchlock_compiler.shots import Shot
from benchlock_compiler.templates.template import Scope


@dataclass(frozen=True)
class Variant:
    axes: Mapping[str, str]  # what sets it apart from the item's other instances
    scope: Scope
    shots: Sequence[Shot]
    prompt_tokens: int | None = None

    @property
    def label(self) -> str | None:
        """What follows the `@` of its id."""
        return ",".join(f"{axis}={value}" for axis, value in sorted(self.axes.items())) or None
