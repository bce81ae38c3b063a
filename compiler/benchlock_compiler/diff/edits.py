"""Gathering the changed texts of many instances into a few edits."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from benchlock_compiler.diff.model import Edit
from benchlock_compiler.diff.wording import Signature, signature, spans

MOST_SHOWN = 8
MOST_KEPT = 2000  # distinct edits that keep an example's texts
_NOTHING: Signature = (frozenset(), frozenset())


@dataclass
class _Group:
    example: tuple[str, str, str]  # id, old text, new text
    ids: set[str] = field(default_factory=set)
    sections: set[str] = field(default_factory=set)
    kinds: int = 1


class EditCollector:
    def __init__(self) -> None:
        self._signature = lru_cache(256)(signature)  # instructions and shots repeat
        self._groups: dict[tuple[bool, Signature], _Group] = {}
        self._overflow: dict[bool, list[_Group]] = defaultdict(list)

    def add(self, instance_id: str, section: str, old: str, new: str) -> None:
        is_gold = section == "gold"
        key = (is_gold, self._signature(old, new))
        group = self._groups.get(key)
        if group is None and len(self._groups) < MOST_KEPT:
            group = self._groups[key] = _Group((instance_id, old, new))
        elif group is None:
            if not self._overflow[is_gold]:
                self._overflow[is_gold].append(_Group((instance_id, old, new), kinds=0))
            group = self._overflow[is_gold][0]
            group.kinds += 1
        elif section == "prompt" and section not in group.sections:  # the shortest place to show it
            group.example = (instance_id, old, new)
        group.ids.add(instance_id)
        group.sections.add(section)

    def edits(self) -> list[Edit]:
        """The prompts' edits, commonest first, and then the gold's."""
        found = []
        for is_gold in (False, True):
            ranked = sorted(
                ((key[1], group) for key, group in self._groups.items() if key[0] == is_gold),
                key=lambda pair: -len(pair[1].ids),
            )
            for index, (common, group) in enumerate(ranked[:MOST_SHOWN]):
                # An instance with a second change of its own has the common one too.
                if len(group.ids) > 1 and common != _NOTHING:
                    for other, rarer in ranked[index + 1 :]:
                        if common[0] <= other[0] and common[1] <= other[1]:
                            group.ids |= rarer.ids
            groups = [group for _, group in ranked]
            rest = groups[MOST_SHOWN:] + self._overflow[is_gold]
            found += [_edit([group]) for group in groups[:MOST_SHOWN]] + ([_edit(rest)] if rest else [])
        return found


def _edit(groups: list[_Group]) -> Edit:
    instance_id, old, new = groups[0].example
    sections, ids = _union(group.sections for group in groups), _union(group.ids for group in groups)
    return Edit(sorted(sections), len(ids), instance_id, spans(old, new), sum(group.kinds for group in groups))


def _union(sets: Iterable[set[str]]) -> set[str]:
    return {member for members in sets for member in members}
