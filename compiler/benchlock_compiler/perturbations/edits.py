"""Changes to one text. Each is a pure function of the text and the item's draws."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import TypeVar

from benchlock_compiler.draws import Draw
from benchlock_compiler.perturbations.english import FUNCTION_WORDS, Replacements

T = TypeVar("T")
Edit = Callable[[str, Draw], str]
# Takes a hit, its key in the word list, and a source of chance. None leaves the hit as it is.
Chooser = Callable[[re.Match[str], str, Random], str | None]
MOST_SPACES = 3
_WORD = re.compile(r"\w+")
_NEXT_WORD = re.compile(r"[ ]+[\"'\u201c(]?(\w+)")
_SEEDS = 2**63


def chain(*edits: Edit) -> Edit:
    def edit(text: str, draw: Draw) -> str:
        for step in edits:
            text = step(text, draw)
        return text

    return edit


def lowercase(text: str, draw: Draw) -> str:
    return text.lower()


def spaces(text: str, draw: Draw) -> str:
    chance = _chance(draw, "spaces", text)
    return re.sub(" +", lambda _: " " * _one_of(range(1, MOST_SPACES + 1), chance), text)


def typos(neighbours: Replacements, probability: float) -> Edit:
    def edit(text: str, draw: Draw) -> str:
        chance = _chance(draw, "typos", text)
        return "".join(
            _cased_like(letter, _one_of(neighbours[letter.lower()], chance))
            if letter.lower() in neighbours and chance.random() < probability
            else letter
            for letter in text
        )

    return edit


def each_hit(words: Replacements, probability: float) -> Edit:
    """Every occurrence has its own chance."""
    return _replacing(
        words, lambda _, key, chance: _one_of(words[key], chance) if chance.random() < probability else None
    )


def contractions(words: Replacements) -> Edit:
    """Only before another word, since "yes it is" has no short form."""
    return _replacing(words, lambda hit, key, _: words[key][-1] if _NEXT_WORD.match(hit.string, hit.end()) else None)


def each_word(words: Replacements, probability: float) -> Edit:
    """A word has one fate in all of an item's texts. A part of a hyphenated word is no word."""
    finder = _Finder(words)

    def edit(text: str, draw: Draw) -> str:
        def choose(hit: re.Match[str], key: str, _: Random) -> str | None:
            chance = _chance(draw, "word", key)
            is_joined = "-" in (hit.string[: hit.start()][-1:], hit.string[hit.end() : hit.end() + 1])
            return _one_of(words[key], chance) if chance.random() < probability and not is_joined else None

        return finder.replace(text, choose, _chance(draw, "words", text))

    return edit


def gendered(words: Replacements) -> Edit:
    """Of two forms, such as `her` and `hers`, the first stands before a noun."""

    def choose(hit: re.Match[str], key: str, _: Random) -> str:
        following = _NEXT_WORD.match(hit.string, hit.end())
        is_before_noun = following is not None and following[1].lower() not in FUNCTION_WORDS
        return words[key][0 if is_before_noun or key not in ("his", "her") else -1]

    return _replacing(words, choose)


def names(sources: Mapping[str, Sequence[str]], targets: Mapping[str, Sequence[str]]) -> Edit:
    """Both are by gender. Two people never get one name while the list lasts, and `chip` is no name."""
    places = {name: (gender, index) for gender, listed in sources.items() for index, name in enumerate(listed)}
    finder = _Finder(name for name, (gender, _) in places.items() if targets.get(gender))

    def edit(text: str, draw: Draw) -> str:
        def choose(hit: re.Match[str], key: str, _: Random) -> str | None:
            gender, index = places[key]
            return draw.shuffle("names", targets[gender])[index % len(targets[gender])] if hit[0][0].isupper() else None

        return finder.replace(text, choose, _chance(draw, "names", text))

    return edit


def _replacing(words: Iterable[str], choose: Chooser) -> Edit:
    finder = _Finder(words)
    return lambda text, draw: finder.replace(text, choose, _chance(draw, "words", text))


class _Finder:
    """Whole words and phrases in any case, the longest first. One pattern for a long list would be slow."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._by_first_word: dict[str, list[str]] = {}
        for key in sorted(keys, key=lambda key: (-len(key), key)):
            if first := _WORD.match(key):
                self._by_first_word.setdefault(first[0], []).append(key)

    def replace(self, text: str, choose: Chooser, chance: Random) -> str:
        pieces, done = [], 0
        for word in _WORD.finditer(text):
            for key in self._by_first_word.get(word[0].lower(), ()) if word.start() >= done else ():
                pattern = re.escape(key).replace("'", "['\u2019]")
                hit = re.compile(rf"{pattern}(?!\w|['\u2019]t\b)", re.IGNORECASE).match(text, word.start())
                if hit and (new := choose(hit, key, chance)) is not None:
                    pieces += [text[done : hit.start()], _cased_like(hit[0], new)]
                    done = hit.end()
                    break
        return "".join([*pieces, text[done:]])


def _cased_like(old: str, new: str) -> str:
    if len(old) > 1 and old.isupper() and old.isalpha():
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def _chance(draw: Draw, *purpose: str) -> Random:
    """Only its `random` is used, whose stream Python keeps from one version to the next."""
    return Random(draw.integer(" ".join(purpose), 0, _SEEDS))


def _one_of(values: Sequence[T], chance: Random) -> T:
    return values[int(chance.random() * len(values))]
