"""URL sources: fetched once, checked against their hash, and kept under it."""

import shutil
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from benchlock_compiler.sources.model import UrlSource
from benchlock_frozen.cache import cache_folder
from benchlock_frozen.errors import first_line
from benchlock_frozen.hashing import file_digest

TIMEOUT_SECONDS = 60


def downloaded(source: UrlSource) -> Path:
    path = cache_folder("downloads") / source.sha256
    if path.is_file() and file_digest(path) == source.sha256:
        return path
    if not source.url.startswith(("http://", "https://")):
        raise source.place.error(f"{source.url} is not an http(s) address", "use `file` for a local path")
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, "download")
        try:
            with urlopen(source.url, timeout=TIMEOUT_SECONDS) as response, partial.open("wb") as target:
                shutil.copyfileobj(response, target)
        except (OSError, HTTPException, ValueError) as error:
            hint = "with no internet, map the address to a local file in a mirror (--mirror)"
            raise source.place.error(f"{source.url} could not be fetched: {first_line(error)}", hint) from None
        check_hash(source, partial, source.url)
        partial.replace(path)
    return path


def check_hash(source: UrlSource, path: Path, name: str) -> None:
    if (actual := file_digest(path)) != source.sha256:
        hint = "the content is not what the spec pinned; if the change is intended, put the new hash in the spec"
        raise source.place.error(f"{name} has SHA-256 {actual}, not {source.sha256}", hint)
