"""The colour and the shape that stand for a run."""

from dataclasses import dataclass

# Each shows on a light and on a dark page. Shapes tell runs apart for those who cannot tell the colours.
_COLOURS = "#4269d0 #ef6c4a #2e9e6b #a463f2 #d9a00f #e86aa6 #2aa9c4 #9c6b4e #8b909a #8aa81f #c2413b".split()  # noqa: SIM905
_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down")


@dataclass(frozen=True)
class RunMark:
    label: str
    index: int

    @property
    def colour(self) -> str:
        return _COLOURS[self.index % len(_COLOURS)]

    @property
    def shape(self) -> str:
        return _SHAPES[self.index % len(_SHAPES)]
