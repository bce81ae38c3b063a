"""Gathering the changed texts of many instances into a few edits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from benchlock_compiler.diff.model import Edit
from benchlock_compiler.diff.wording import Signature, signature, spans

MOST_SHOWN = 8
MOST_LONE = 3  # edits of one instance each; more of them are shown together
MOST_KEPT = 2000  # distinct edits of a section that keep an example's texts


@dataclass
class _Group:
    example: tuple[str, str, str]  # id, old text, new text
    ids: set[str] = field(default_factory=set)
    sections: set[str] = field(default_factory=set)
    kinds: int = 1


class EditCollector:
    def __init__(self) -> None:
        self._signature = lru_cache(256)(signature)  # instructions and shots repeat
        # By section; the signature None gathers what comes after MOST_KEPT.
        self._groups: dict[str, dict[Signature | None, _Group]] = defaultdict(dict)

    def add(self, instance_id: str, section: str, old: str, new: str) -> None:
        groups = self._groups["prompt" if section == "shots" else section]  # one template writes both
        key: Signature | None = self._signature(old, new)
        if key not in groups and len(groups) >= MOST_KEPT:
            key = None
        if key not in groups:
            groups[key] = _Group((instance_id, old, new))
        elif key is None:
            groups[key].kinds += 1
        elif section == "prompt" and section not in groups[key].sections:  # the shortest place to show it
            groups[key].example = (instance_id, old, new)
        groups[key].ids.add(instance_id)
        groups[key].sections.add(section)

    def edits(self) -> list[Edit]:
        """The prompts' edits, commonest first, and then the gold's."""
        found = [edit for groups in self._groups.values() for edit in _section_edits(groups)]
        return sorted(found, key=lambda edit: (edit.sections == ["gold"], edit.kinds > 1, -edit.count))


def _section_edits(groups: Mapping[Signature | None, _Group]) -> list[Edit]:
    ranked = sorted(((key, group) for key, group in groups.items() if key), key=lambda pair: -len(pair[1].ids))
    repeated = sum(len(group.ids) > 1 for _, group in ranked)
    for index, (common, group) in enumerate(ranked[: min(repeated, MOST_SHOWN)]):
        # An instance with a second change of its own has the common one too.
        for other, rarer in ranked[index + 1 :]:
            if common[0] <= other[0] and common[1] <= other[1]:
                group.ids |= rarer.ids
    shown = min(MOST_SHOWN, repeated if len(ranked) - repeated > MOST_LONE else len(ranked))
    rest = [group for _, group in ranked[shown:]] + ([groups[None]] if None in groups else [])
    return [_edit([group]) for _, group in ranked[:shown]] + ([_edit(rest)] if rest else [])


def _edit(groups: list[_Group]) -> Edit:
    instance_id, old, new = groups[0].example
    sections, ids = _union(group.sections for group in groups), _union(group.ids for group in groups)
    return Edit(sorted(sections), len(ids), instance_id, spans(old, new), sum(group.kinds for group in groups))


def _union(sets: Iterable[set[str]]) -> set[str]:
    return {member for members in sets for member in members}
