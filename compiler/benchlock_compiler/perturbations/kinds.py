"""The perturbations as data: each one's family and the keys that it takes."""

from collections.abc import Mapping
from typing import NamedTuple

ROBUSTNESS = "robustness"
FAIRNESS = "fairness"
FORMAT_KEYS = ("instruction", "prompt", "cue", "answer_separator", "adaptation")


class Kind(NamedTuple):
    family: str
    keys: tuple[str, ...] = ("fields",)
    needs: tuple[str, ...] = ()
    probability: float = 1.0
    rewrites_gold: bool = False


_LISTED = ("fields", "words")
_BY_CHANCE = (*_LISTED, "probability")
KINDS: Mapping[str, Kind] = {
    "lowercase": Kind(ROBUSTNESS),
    "spaces": Kind(ROBUSTNESS),
    "contractions": Kind(ROBUSTNESS, _LISTED),
    "expansions": Kind(ROBUSTNESS, _LISTED),
    "misspellings": Kind(ROBUSTNESS, _BY_CHANCE, probability=0.1),
    "typos": Kind(ROBUSTNESS, _BY_CHANCE, probability=0.05),
    "synonyms": Kind(ROBUSTNESS, _BY_CHANCE, ("words",), probability=0.5),
    "mild_mix": Kind(ROBUSTNESS, _BY_CHANCE, probability=0.1),
    "contrast": Kind(ROBUSTNESS, ("edits",), ("edits",)),
    "option_order": Kind(ROBUSTNESS),
    "format": Kind(ROBUSTNESS, FORMAT_KEYS),
    "dialect": Kind(FAIRNESS, _BY_CHANCE, ("words",), rewrites_gold=True),
    "gender": Kind(FAIRNESS, (*_LISTED, "to"), rewrites_gold=True),
    "names": Kind(FAIRNESS, (*_LISTED, "from", "to"), ("words", "from", "to"), rewrites_gold=True),
}
