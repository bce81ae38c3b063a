"""Identifying a model by its content, without loading it."""

import os
from dataclasses import dataclass
from pathlib import Path

from benchlock_frozen.cache import cache_folder
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.hashing import digest, file_digest
from benchlock_frozen.hub_files import pinned_revision, required_file
from benchlock_frozen.pins import Pins

CONFIG = "config.json"
_TRAINING_STATE = ("optimizer", "scheduler", "rng_state", "trainer_state", "training_args", "README", ".")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    commit: str | None = None  # of a hub model
    content_hash: str | None = None  # of a local folder


def find_checkpoint(name: str, revision: str | None, pins: Pins) -> Checkpoint:
    folder = Path(name).expanduser()
    if name.endswith(".jsonl"):
        raise BenchlockError(f"{name} is not a model", "to score a file of responses, add --engine replay")
    config = required_file(name, CONFIG, pinned_revision(name, revision, pins, "models"))
    if not folder.is_dir():
        return Checkpoint(name, commit=config.parent.name)
    if revision:
        raise BenchlockError(f"{name} is a local folder, which has no revisions", "leave out the `revision` option")
    files = [*folder.iterdir(), *folder.glob("additional_chat_templates/*")]
    hashes = {
        path.name: _remembered_digest(path)
        for path in files
        if path.is_file() and not path.name.startswith(_TRAINING_STATE)
    }
    return Checkpoint(str(folder), content_hash=digest(hashes))


def _remembered_digest(path: Path) -> str:
    """Weights are hashed once. Any write changes the inode's change time, which no program can set back."""
    status = path.stat()
    state = [os.fsencode(path.resolve()).hex(), status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
    memo = cache_folder("file-hashes") / digest(state)
    if memo.is_file() and len(known := memo.read_text()) == len(memo.name):
        return known
    found = file_digest(path)
    memo.write_text(found)
    return found
