"""Content hashes. Changing anything here changes every version, so it is part of the stored format."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, check_circular=False)


def canonical(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def digest_of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: object) -> str:
    return digest_of_bytes(canonical(value))


def digest_of_set(digests: Iterable[str]) -> str:
    """One hash for many, whatever their order."""
    combined = hashlib.sha256()
    for entry in sorted(digests):
        combined.update(entry.encode())
    return combined.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def keyed_integer(*key: object) -> int:
    """64 random bits that depend on the key alone."""
    return int.from_bytes(hashlib.sha256(canonical(key)).digest()[:8], "big")


def present(**fields: object) -> dict[str, object]:
    """The fields that are set. Leaving nulls out lets a format gain fields without changing old hashes."""
    return {name: value for name, value in fields.items() if value is not None}
