"""Loading a scenario's rows. The lengths of one sweep usually read the same ones, and then share them."""

import tempfile
from contextlib import ExitStack
from typing import IO

from benchlock_compiler.length.distractors import DistractorPool
from benchlock_compiler.rows.items import ItemTable
from benchlock_compiler.sources.reader import SourceReader
from benchlock_compiler.spec.model import Scenario

SPOOL_BYTES = 16 * 2**20


class Tables:
    def __init__(self, sources: SourceReader) -> None:
        self._sources = sources
        self._spools = ExitStack()
        self._key: object = None
        self._loaded: tuple[ItemTable, ItemTable, DistractorPool | None]

    def of(self, scenario: Scenario) -> tuple[ItemTable, ItemTable, DistractorPool | None]:
        """The items, the pool for their shots, and the distractors. They last until the next call."""
        key = (id(scenario.place), scenario.name.partition("/")[0], repr(scenario.matrix), scenario.sources)
        if (key, bool(scenario.shots)) != self._key:
            self.close()
            self._loaded = self._load(scenario)
            self._key = (key, bool(scenario.shots))
        return self._loaded

    def close(self) -> None:
        self._spools.close()
        self._key = None

    def _spool(self) -> IO[bytes]:
        return self._spools.enter_context(tempfile.SpooledTemporaryFile(SPOOL_BYTES))

    def _load(self, scenario: Scenario) -> tuple[ItemTable, ItemTable, DistractorPool | None]:
        sources, shots = self._sources, scenario.shots
        table = pool = ItemTable(scenario, self._spool())
        table.load(scenario.source, scenario.joins, scenario.where, sources, scenario.id)
        if shots and (shots.source or shots.where or shots.joins):
            pool = ItemTable(scenario, self._spool())
            # Another source has its own ids: joined to the items' answer key, it would show their gold.
            joins, pool_id = ((), None) if shots.source else (scenario.joins, scenario.id)
            where = shots.where or scenario.where
            pool.load(shots.source or scenario.source, (*joins, *shots.joins), where, sources, pool_id)
        distractors = scenario.length and scenario.length.distractors
        return table, pool, DistractorPool(scenario, distractors, sources, self._spool()) if distractors else None
