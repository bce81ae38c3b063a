"""Choosing and rendering an item's solved examples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlock_compiler.draws import rank
from benchlock_compiler.identity import RowHasher
from benchlock_compiler.items import Item, ItemTable, naming
from benchlock_compiler.questions import Question, render_question
from benchlock_compiler.sources.model import Row
from benchlock_compiler.spec.model import Scenario, Shots
from benchlock_compiler.templates.template import Scope

RENDERED_KEPT = 4096
# Two questions that agree in either of these are copies: their wording, and the fields that it came from.
Traits = tuple[object, list[object]]
Indices = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Shot:
    prompt: str
    cue: str
    answer: str
    as_item: str  # its prompt by the scenario's own template


class _Candidate(NamedTuple):
    row: Row
    scope: Scope
    question: Question
    traits: Traits


class ShotPicker:
    def __init__(self, scenario: Scenario, shots: Shots, pool: ItemTable) -> None:
        self._scenario = scenario
        self._shots = shots
        self._pool = pool
        self._hasher = RowHasher(scenario)
        self._rendered = lru_cache(RENDERED_KEPT)(self._render)
        self._ranks = np.array([rank(scenario.seed, "shots", item.id) for item in pool.items], dtype=np.uint64)
        labels = [self._label(item) for item in pool.items] if shots.balance_by else None
        self._labels = None if labels is None else np.unique(labels, return_inverse=True)[1]
        self._shared_order = (
            np.arange(len(pool.items)) if shots.pick == "first" else np.argsort(self._ranks, kind="stable")
        )

    def shots_for(self, item: Item, row: Row, question: Question, scope: Scope) -> list[Shot]:
        order = self._order_for(item) if self._shots.pick == "per_item" else self._shared_order
        traits = (question.wording, self._hasher.asked(row.fields))
        if self._labels is None:
            chosen = list(islice(self._eligible(order, item, traits), self._shots.count))
        else:
            chosen = self._balanced(order, item, traits)
        if len(chosen) < self._shots.count:
            cause = f"{self._shots.count} shots are asked for, but the pool has only {len(chosen)} for this item"
            hint = "an item, its group and its copies are never its own shots: lower `count`, or name a larger `source`"
            raise self._shots.place.error(cause, hint)
        return [self._shot(index, scope) for index in chosen]

    def _order_for(self, item: Item) -> Indices:
        """SplitMix64's mixer over both hashes: a keyed rank for every pair, without a SHA for each."""
        mixed = self._ranks ^ np.uint64(rank(self._scenario.seed, "shots of item", item.id))
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return np.argsort(mixed ^ (mixed >> np.uint64(31)))

    def _eligible(self, order: Indices, item: Item, traits: Traits) -> Iterator[int]:
        for index in map(int, order):
            candidate = self._pool.items[index]
            is_related = candidate.row_hash == item.row_hash or (
                item.group is not None and candidate.group == item.group
            )
            if not is_related and not _are_copies(traits, self._rendered(index).traits):
                yield index

    def _balanced(self, order: Indices, item: Item, traits: Traits) -> list[int]:
        """The best-ranked row of every label, then the second best of every label, and so on."""
        assert self._labels is not None
        labels = self._labels[order]
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        turns = [self._eligible(order[labels == label], item, traits) for label in range(labels.max() + 1)]
        chosen: list[int] = []
        while len(chosen) < self._shots.count and (turn := [i for rows in turns for i in islice(rows, 1)]):
            chosen += sorted(turn, key=lambda index: position[index])
        return chosen[: self._shots.count]

    def _label(self, item: Item) -> str:
        assert self._shots.balance_by
        row = self._pool.row(item)
        with naming(row):
            return self._shots.balance_by.text(self._pool.scope(row, item.id))

    def _render(self, index: int) -> _Candidate:
        item = self._pool.items[index]
        row = self._pool.row(item)
        with naming(row):
            scope = self._pool.scope(row, item.id)
            question = render_question(self._scenario, scope)
        return _Candidate(row, scope, question, (question.wording, self._hasher.asked(row.fields)))

    def _shot(self, index: int, asked: Scope) -> Shot:
        row, scope, question, _ = self._rendered(index)
        gold_context = question.gold_index[0] if self._scenario.contexts and question.gold_index else 0
        prompt, answer = question.prompts[gold_context], question.gold[0]
        if self._shots.prompt or self._shots.answer:
            with naming(row):
                scope = {"item": asked, **scope}
                prompt = self._shots.prompt.text(scope) if self._shots.prompt else prompt
                answer = self._shots.answer.text(scope) if self._shots.answer else answer
        return Shot(prompt, question.cue, answer, question.prompts[gold_context])


def _are_copies(first: Traits, second: Traits) -> bool:
    return first[0] == second[0] or (first[1] == second[1] and any(value is not None for value in first[1]))
