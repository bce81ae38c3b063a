"""Log-likelihoods from a completion that echoes its prompt's tokens."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from benchlock_frozen.responses import Output
from benchlock_runner.execution.engines.api.faults import Fault
from benchlock_runner.execution.engines.api.replies import count

_BYTE_TOKEN = re.compile(r"^bytes:|\\x[0-9a-f]{2}|<0x[0-9A-F]{2}>")
_HINT = "use a server that supports `echo` with `logprobs`, such as vLLM's, or add --generate-choices"


@dataclass(frozen=True)
class Echo:
    tokens: Sequence[str]
    logprobs: Sequence[float | None]
    rivals: Sequence[dict[str, float] | None]

    @classmethod
    def of(cls, completion: Any, prompt: str) -> Self:
        """The prompt's own tokens, without those that were generated after it."""
        given = completion.choices[0].logprobs
        tokens, logprobs = getattr(given, "tokens", None), getattr(given, "token_logprobs", None)
        if not tokens or not logprobs or len(tokens) != len(logprobs):
            raise Fault("setup", "the server answered without the log-probabilities that were asked for", _HINT)
        expected = count(completion, "usage", "prompt_tokens")
        # Servers differ in whether they list the start token, and an end token that was generated.
        has_more_text = len(completion.choices[0].text or "") > len(prompt)
        lists_next = has_more_text or len(tokens) > expected or not (tokens[-1] and _spells(tokens, prompt))
        length = len(tokens) - lists_next
        if not length or not _spells(tokens[:length], prompt):
            raise Fault("doubtful", "the server's log-probabilities are not those of the prompt's tokens", _HINT)
        rivals = getattr(given, "top_logprobs", None) or [None] * length
        return cls(tokens[:length], logprobs[:length], rivals[:length])


def _spells(tokens: Sequence[str], prompt: str) -> bool:
    """By ASCII letters and marks alone, since servers write spaces and partial characters each in their own way."""
    spelt = _plain("".join(_BYTE_TOKEN.sub("", token) for token in tokens))
    forms = (prompt, unicodedata.normalize("NFC", prompt), unicodedata.normalize("NFKC", prompt))
    return spelt.endswith(tuple(map(_plain, forms)))


def _plain(text: str) -> str:
    return re.sub("[^!-~]", "", text).lower()


def likelihoods(context: Echo, wholes: Sequence[Echo]) -> Output:
    """The boundary rule of the engines that take tokens: scoring starts where any choice leaves the context's."""
    start = min(min(_common(context.tokens, whole.tokens), len(whole.tokens) - 1) for whole in wholes)
    logprobs, greedy = [], []
    for whole in wholes:
        values = [value for value in whole.logprobs[start:] if value is not None]
        if len(values) < len(whole.tokens) - start:
            raise Fault("request", "the server gave no log-probability for a token of the continuation")
        logprobs.append(float(sum(values)))
        pairs = zip(values, whole.rivals[start:], strict=True)
        greedy.append(all(rivals and value >= max(rivals.values()) for value, rivals in pairs))
    return Output(
        logprobs=logprobs,
        greedy=greedy if all(all(whole.rivals[start:]) for whole in wholes) else None,
        continuation_tokens=[len(whole.tokens) - start for whole in wholes],
        prompt_tokens=start,
    )


def _common(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
