"""Filling each item of a scenario to its length."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import chain
from typing import Any

from benchlock_compiler.assembly import flat_texts, max_tokens
from benchlock_compiler.length.boundaries import ProseBoundaries, TokenBoundaries
from benchlock_compiler.length.counting import PromptCounter
from benchlock_compiler.length.distractors import DistractorPool
from benchlock_compiler.length.evidence import lost_gold, missing_evidence
from benchlock_compiler.length.fields import kept_items, own_material, with_field
from benchlock_compiler.length.material import ListMaterial, Material, Placed, TextMaterial
from benchlock_compiler.length.search import most_that_fit
from benchlock_compiler.questions import render_question
from benchlock_compiler.shots import Shot
from benchlock_compiler.spec.model import Length, Scenario
from benchlock_compiler.templates.environment import DRAW
from benchlock_compiler.templates.template import Scope
from benchlock_compiler.variants import Variant
from benchlock_frozen.benchmark import Notice
from benchlock_frozen.errors import shorten

FIRST_PIECES = 16
FIRST_CHARACTERS = 2048
DEPTH_STEPS = 2**32
LONGEST_TOKEN = 16  # characters; only bounds when it is worth trying a whole text in place of its marker


class LengthFitter:
    def __init__(
        self, scenario: Scenario, length: Length, counter: PromptCounter | None, distractors: DistractorPool | None
    ) -> None:
        self._scenario = scenario
        self._length = length
        self._counter = counter
        self._distractors = distractors
        self._items = 0
        self._seen: dict[str, tuple[int, str]] = {}
        self._least: tuple[int, str] | None = None  # what the neediest item takes, once one has not fitted

    def variants(self, item_id: str, scope: Scope, shots: Iterable[Shot]) -> list[Variant]:
        """One for each depth; none if the item is skipped."""
        length = self._length
        self._items += 1
        kept = kept_items(length, scope)
        placements = self._placements(kept, scope)
        fixed_shots = () if length.fills_shots else tuple(shots)
        material = ListMaterial(iter(shots), "end") if length.fills_shots else self._material(item_id, scope, kept)

        def filled(amount: int, depth: int) -> tuple[Scope, Sequence[Shot]]:
            shown = material.shown(amount, placements[depth][1])
            return (scope, shown) if length.fills_shots else (with_field(scope, length.fill, shown), fixed_shots)

        @cache
        def tokens(amount: int, depth: int) -> list[int]:
            assert self._counter
            return list(map(self._counter.count, flat_texts(self._scenario, *filled(amount, depth))))

        def size(amount: int, depths: int = len(placements)) -> int:
            if length.unit == "count":
                return amount + len(kept)
            return max(max(tokens(amount, depth)) for depth in range(depths))

        budget = length.size - (max_tokens(self._scenario, scope) + length.reserve if length.unit == "tokens" else 0)
        if size(0) > budget or self._least:
            self._least = max(self._least or (0, ""), (size(0) + length.size - budget, item_id))
            return []
        # Depths hardly differ in size, so the first one finds the place to start from.
        is_by_character = isinstance(material, TextMaterial) and length.boundary == "token"
        first = FIRST_CHARACTERS if is_by_character else FIRST_PIECES
        amount = most_that_fit(lambda amount: size(amount, 1), budget, material.available, first)
        if len(placements) > 1:
            amount = most_that_fit(size, budget, material.available, amount)
        if length.marker:  # the last few words may take less room than the marker would
            beyond = amount + LONGEST_TOKEN * len(length.marker.encode())
            if (whole := material.available(beyond)) < beyond and size(whole) <= budget:
                amount = whole
        is_all = material.available(amount + 1) == amount
        if is_all and not self._is_capped(amount) and not self._accepts(item_id, size(amount), budget):
            return []
        variants = [
            Variant(axes, *filled(amount, depth), tokens(amount, depth)[0] if self._counter else None)
            for depth, (axes, _) in enumerate(placements)
        ]
        if not length.fills_shots:
            self._inspect(item_id, scope, variants[0].scope, is_all)
        return variants

    def finish(self) -> dict[str, Notice]:
        """Call it after the last item, since the least that would do is known only then."""
        length = self._length
        if self._least:
            least, item_id = self._least
            parts = "its prompt with no filler, `max_tokens` and `reserve`" if length.unit == "tokens" else "`keep`"
            cause = f"{self._scenario.name} cannot be met: the least `{length.unit}` that would do is {least}"
            raise length.places[length.unit].error(cause, f"the item {item_id} needs that for {parts}")
        if self._seen.get("skipped-items", (0,))[0] == self._items:
            cause = f"every item of {self._scenario.name} is too short, and is skipped"
            raise length.places["underfill"].error(cause, "remove that length, or add material")
        return {code: Notice(count, self._items, example) for code, (count, example) in self._seen.items()}

    def _placements(self, kept: list[Any], scope: Scope) -> list[tuple[dict[str, str], Placed]]:
        if depths := self._length.depths:
            return [({"depth": label}, [(item, depth) for item in kept]) for label, depth in depths.items()]
        drawn = sorted(scope[DRAW].integer(f"depth {index}", 0, DEPTH_STEPS) for index in range(len(kept)))
        return [({}, [(item, Fraction(step, DEPTH_STEPS)) for item, step in zip(kept, drawn, strict=True)])]

    def _material(self, item_id: str, scope: Scope, kept: list[Any]) -> Material:
        length = self._length
        own = own_material(length, scope)
        for key in ("distractors",) if isinstance(own, str) else ("boundary", "marker"):
            if key in length.places:
                kind = "text" if isinstance(own, str) else "list"
                raise length.places[key].error(f"`{key}` does not apply, since {length.fill!r} is a {kind}")
        if not isinstance(own, str):
            return ListMaterial(self._fillers(item_id, scope, own, kept), length.cut)
        if length.boundary != "token":
            return TextMaterial(own, ProseBoundaries(own, length.boundary), length)
        assert self._counter
        return TextMaterial(own, TokenBoundaries(own, self._counter.tokenizer), length)

    def _fillers(self, item_id: str, scope: Scope, own: list[Any], kept: list[Any]) -> Iterator[Any]:
        drawn = self._distractors.pieces_for(item_id, scope) if self._distractors else ()
        pieces = chain(own, (piece for piece in drawn if piece not in own))
        return (piece for piece in pieces if piece not in kept)

    def _is_capped(self, amount: int) -> bool:
        """Whether the shots ended at their `count`, and not for want of more."""
        shots = self._scenario.shots
        return self._length.fills_shots and (shots.count if shots else 0) == amount

    def _accepts(self, item_id: str, size: int, budget: int) -> bool:
        """Whether an item stays though all of its material is used."""
        length = self._length
        if size == budget:
            return True
        shortfall = f"{size:,} of {budget:,} {'tokens' if length.unit == 'tokens' else 'pieces'}"
        if length.underfill == "error":
            hint = "add material or `distractors`, or set `underfill: allow` or `underfill: skip`"
            raise length.places["fill"].error(f"{length.fill!r} runs out at {shortfall} in {self._scenario.name}", hint)
        self._note("underfilled" if length.underfill == "allow" else "skipped-items", item_id, shortfall)
        return length.underfill == "allow"

    def _inspect(self, item_id: str, before: Scope, after: Scope, is_all: bool) -> None:
        length = self._length
        shown = after[length.fill]
        if not is_all and shown in ([], length.marker):
            self._note("nothing-fits", item_id, f"{length.fill} is empty")
        lost = None
        if length.evidence:
            lost = missing_evidence(length.evidence.texts(before), shown)
        elif not (is_all or length.keep or self._scenario.continuation):
            lost = lost_gold(render_question(self._scenario, after).gold, own_material(length, before), shown)
        if lost is not None:
            self._note("evidence-cut", item_id, shorten(lost))

    def _note(self, code: str, item_id: str, seen: str) -> None:
        count, example = self._seen.get(code, (0, f"{item_id}: {seen}"))
        self._seen[code] = (count + 1, example)
