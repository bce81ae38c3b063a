"""Counting tokens with a named tokenizer, or estimating them without one."""

from collections.abc import Sequence

from benchlock_frozen.errors import BenchlockError, first_line
from benchlock_frozen.hub_files import pinned_revision, required_file
from benchlock_frozen.pins import Pins

BYTES_PER_TOKEN = 4
TEXTS_AT_ONCE = 512


class TokenCounter:
    def __init__(self, name: str, pins: Pins) -> None:
        from tokenizers import Tokenizer

        path = required_file(name, "tokenizer.json", pinned_revision(name, None, pins, "tokenizers", "models"))
        try:
            self._tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # tokenizers raises no narrower class
            raise BenchlockError(f"the tokenizer cannot be loaded: {first_line(error)}", None, path) from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def __call__(self, texts: Sequence[str]) -> list[int]:
        batches = (list(texts[start : start + TEXTS_AT_ONCE]) for start in range(0, len(texts), TEXTS_AT_ONCE))
        encode = self._tokenizer.encode_batch_fast
        return [len(encoding) for batch in batches for encoding in encode(batch, add_special_tokens=False)]
