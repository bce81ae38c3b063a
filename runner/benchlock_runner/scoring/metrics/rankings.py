"""Rankings that a model writes, measured by ir-measures."""

from collections.abc import Collection

import regex

from benchlock_frozen.credit import UNPARSED, Answer, Credit
from benchlock_frozen.references import Reference
from benchlock_runner.scoring.metrics.registry import scorer

_AROUND_NUMBERS = regex.compile(r"(?i)[\[\]:]|id")
_AROUND_WORDS = regex.compile(r"(?i)[\[\]:]|\bid\b")
_NUMBER_CHAIN = regex.compile(r"\d++(?:\s*+>\s*+\d++)*")
_WORD_CHAIN = regex.compile(r"(\w++(?:[-.]\w++)*+)(?:\s*+>\s*+(?1))*")


def read_ranking(text: str, candidates: Collection[str]) -> list[str]:
    """The ids of the longest chain, without repeats."""
    if all(name.isdecimal() for name in candidates):
        chains = _NUMBER_CHAIN.findall(_AROUND_NUMBERS.sub("", text))
    else:  # any word looks like an id, so a chain needs a real one
        found = (match[0] for match in _WORD_CHAIN.finditer(_AROUND_WORDS.sub(" ", text)))
        chains = [chain for chain in found if any(name in candidates for name in _ids(chain))]
    return _ids(max(chains, key=len)) if chains else []


def _ids(chain: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in chain.split(">")))


def _measured(measure: str, answer: Answer, reference: Reference, k: int | None, relevance: str) -> Credit:
    import ir_measures

    grades = {name: int(grade) for name, grade in reference.fields[relevance].items()}
    if not (ranking := read_ranking(answer.text, grades)):
        return UNPARSED
    run = {name: float(-place) for place, name in enumerate(ranking[:k])}
    # Only the ideal ranking of nDCG needs the cutoff; trec_eval's reciprocal rank takes none.
    chosen = ir_measures.parse_measure(f"{measure}@{k}" if k and measure == "nDCG" else measure)
    (result,) = ir_measures.pytrec_eval.iter_calc([chosen], {"query": grades}, {"query": run})
    return Credit(float(result.value), " > ".join(ranking))


@scorer("ndcg")
def ndcg(answer: Answer, reference: Reference, k: int | None, relevance: str) -> Credit:
    return _measured("nDCG", answer, reference, k, relevance)


@scorer("reciprocal_rank")
def reciprocal_rank(answer: Answer, reference: Reference, k: int | None, relevance: str) -> Credit:
    return _measured("RR", answer, reference, k, relevance)
