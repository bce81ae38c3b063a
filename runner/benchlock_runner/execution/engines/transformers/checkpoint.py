"""Identifying a model by its content, without loading it."""

import os
from dataclasses import dataclass
from pathlib import Path

from benchlock_frozen.cache import cache_folder
from benchlock_frozen.errors import BenchlockError, first_line
from benchlock_frozen.hashing import digest, file_digest

CONFIG = "config.json"
_TRAINING_STATE = ("optimizer", "scheduler", "rng_state", "trainer_state", "training_args", "README", ".")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    commit: str | None = None  # of a hub model
    content_hash: str | None = None  # of a local folder


def find_checkpoint(name: str, revision: str | None) -> Checkpoint:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return Checkpoint(name, commit=_hub_commit(name, revision))
    if revision:
        raise BenchlockError(f"{name} is a local folder, which has no revisions", "leave out the `revision` option")
    if not (folder / CONFIG).is_file():
        raise BenchlockError(f"the folder has no {CONFIG}", "name the folder that `save_pretrained` wrote", folder)
    files = [*folder.iterdir(), *folder.glob("additional_chat_templates/*")]
    hashes = {
        path.name: _remembered_digest(path)
        for path in files
        if path.is_file() and not path.name.startswith(_TRAINING_STATE)
    }
    return Checkpoint(str(folder), content_hash=digest(hashes))


def _hub_commit(name: str, revision: str | None) -> str:
    """The hub's client keeps each file under its commit, and turns to its cache when offline."""
    if name.endswith(".jsonl"):
        raise BenchlockError(f"{name} is not a model", "to score a file of responses, add --engine replay")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, CONFIG, revision=revision)).parent.name
    except Exception as error:  # the client raises its own, httpx's and the system's
        hint = "check the spelling; a gated model needs `hf auth login`, and with no internet it must be in the cache"
        raise BenchlockError(
            f"{name} is neither a folder nor a model that can be fetched: {first_line(error)}", hint
        ) from None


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
