"""How far a run has come. The caller decides how to show it."""

import time
from collections.abc import Callable


class Progress:
    def __init__(self, on_change: Callable[["Progress"], None], on_note: Callable[[str], None]) -> None:
        self._on_change = on_change
        self._on_note = on_note
        self._started = time.monotonic()
        self.notes: list[str] = []
        self.requests = 0
        self.finished_requests = 0
        self.expected_tokens = 0  # shrinks when an answer ends before its limit
        self.tokens = 0

    def start(self, expected_tokens: int) -> None:
        self._started = time.monotonic()
        self.expected_tokens = expected_tokens
        self._on_change(self)

    def advance(self, tokens: int) -> None:
        self.tokens += tokens
        self._on_change(self)

    def note(self, text: str) -> None:
        self.notes.append(text)
        self._on_note(text)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds if self.tokens else 0.0

    @property
    def seconds_left(self) -> float | None:
        return max(self.expected_tokens - self.tokens, 0) / self.tokens_per_second if self.tokens else None
