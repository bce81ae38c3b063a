"""One instance with its gold, in the terms that checks use."""

from dataclasses import dataclass
from functools import cached_property

from benchlock_frozen.instances import Instance, Request
from benchlock_frozen.references import Reference


def squeezed(text: str) -> str:
    return " ".join(text.casefold().split())


@dataclass(frozen=True)
class Case:
    instance: Instance
    reference: Reference
    origin: str | None = None  # its row, when it comes straight from a spec

    @property
    def label(self) -> str:
        return self.origin or self.instance.id

    @property
    def request(self) -> Request:
        return self.instance.requests[0]

    @cached_property
    def bodies(self) -> tuple[str, ...]:
        """The item's own text in each request, without instruction and shots."""
        return tuple(
            "".join(part.text for part in request.parts if part.name == "body") for request in self.instance.requests
        )

    @property
    def options(self) -> tuple[str, ...]:
        """Its choices or its contexts."""
        return self.instance.choices or (self.bodies if len(self.bodies) > 1 else ())
