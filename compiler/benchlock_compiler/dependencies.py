"""The local files that compiling a spec would read, found without reading any rows."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from benchlock_compiler.compilation import CompileOptions
from benchlock_compiler.sources.generators import code_file
from benchlock_compiler.sources.mirror import Mirror
from benchlock_compiler.sources.model import FileSource, GeneratorSource, HubSource, Source
from benchlock_compiler.sources.reader import matching_files
from benchlock_compiler.spec.loader import load_spec
from benchlock_frozen.errors import BenchlockError, Problem


@dataclass(frozen=True)
class Dependencies:
    files: list[Path]
    searched: list[Path]  # folders in which a new file could match a glob


def dependencies(path: Path, options: CompileOptions) -> Dependencies:
    problems: list[Problem] = []
    spec = load_spec(path, options.overrides, problems)
    if problems:
        raise BenchlockError.of(problems)
    mirror = Mirror.read(options.mirror) if options.mirror else Mirror()
    files = [*spec.files, *filter(None, [options.mirror])]
    searched = []
    for source in (source for scenario in spec.scenarios for source in scenario.sources):
        for folder, pattern in _patterns(source, mirror):
            files += matching_files(folder, pattern, source.place)
            if not (folder / Path(pattern).expanduser()).is_file():
                fixed = takewhile(lambda part: not glob.has_magic(part), Path(pattern).expanduser().parts)
                searched.append(folder.joinpath(*fixed))
    return Dependencies(list(dict.fromkeys(files)), list(dict.fromkeys(searched)))


def _patterns(source: Source, mirror: Mirror) -> Iterator[tuple[Path, str]]:
    if isinstance(source, FileSource):
        yield from ((source.place.folder, pattern) for pattern in source.patterns)
    elif isinstance(source, HubSource):
        yield from ((mirror.root, pattern) for pattern in filter(None, [mirror.hub_pattern(source)]))
    else:
        path = code_file(source) if isinstance(source, GeneratorSource) else mirror.url_path(source.url)
        yield from ((Path(), str(found)) for found in filter(None, [path]))
