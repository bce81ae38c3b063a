"""Generation: prompts are prefilled on the prefix tree, and a finished row gives its place to the next."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from benchlock_runner.execution.engines.transformers.hardware import Limits
from benchlock_runner.execution.engines.transformers.logits import extend
from benchlock_runner.execution.engines.transformers.row_pool import RowPool
from benchlock_runner.execution.engines.transformers.turn_cache import Stretch, TurnCache
from benchlock_runner.execution.engines.transformers.walker import Walker
from benchlock_runner.execution.tokens.cohorts import Cohort, cohorts
from benchlock_runner.execution.tokens.drafts import Draft
from benchlock_runner.execution.tokens.prefix_tree import PrefixTree, even_spans

REFILL_SHARE = 8  # new rows wait until one place in this many is free, so that they are prefilled together


class TreeDecoder:
    def __init__(
        self,
        model: Any,
        drafts: Sequence[Draft],
        limits: Limits,
        token_bytes: int,
        advance: Callable[[int], None],
        turns: TurnCache,
    ) -> None:
        self._model = model
        self._limits = limits
        self._advance = advance
        self._token_bytes = token_bytes
        self._tree = PrefixTree.of([draft.job.context for draft in drafts], own_leaves=True)
        self._drafts = [drafts[index] for index in self._tree.order]
        # The nodes that prompt i adds to the tree run from bounds[i] to bounds[i + 1].
        self._bounds = np.cumsum([0, *np.subtract(self._tree.lengths, self._tree.shared)])
        self._walker = Walker(model, self._tree, limits)
        self._turns = turns
        self._recalls = turns.recall([draft.job.context for draft in self._drafts])
        # How many of the nodes that prompt i adds are in an earlier turn's keys and values.
        self._recalled = [
            max(recall.length - shared, 0) if recall else 0
            for recall, shared in zip(self._recalls, self._tree.shared, strict=True)
        ]
        self._prefix = 0  # of the cohort being decoded
        self._kept_prefix: Stretch | None = None

    @property
    def recalled_tokens(self) -> int:
        return sum(self._recalled)

    def run(self) -> Iterator[list[Draft]]:
        """The drafts, as they end."""
        slots = self._limits.row_bytes // self._token_bytes
        for cohort in cohorts(self._tree.shared, self._tree.lengths, slots // 4):
            yield from self._decode(cohort)

    def _decode(self, cohort: Cohort) -> Iterator[list[Draft]]:
        pool = RowPool(self._model, self._walker.buffers, cohort.prefix)
        self._prefix, self._kept_prefix = cohort.prefix, None
        active: list[Draft] = []
        waiting = cohort.start
        while active or waiting < cohort.stop:
            admitted = self._admissible(active, waiting, cohort)
            if admitted:
                yield from self._prefill(waiting, waiting + admitted, pool, active)
                waiting += admitted
                continue
            self._extend(active, pool.step([draft.tokens[-1] for draft in active]))
            ended = [row for row, draft in enumerate(active) if draft.output]
            yield [active[row] for row in ended]
            for row in reversed(ended):
                if active[row].job.is_continued:
                    self._keep(active[row], pool.own(row))
                pool.remove(row)
                active[row] = active[-1]
                active.pop()

    def _admissible(self, active: Sequence[Draft], waiting: int, cohort: Cohort) -> int:
        """How many rows to start now, so that all would fit even if each ran to its limit."""
        limits, rows = self._limits, len(active)
        longest = max((draft.job.length for draft in active), default=0)
        widest = max((len(draft.job.context) + len(draft.tokens) for draft in active), default=0)
        for draft in self._drafts[waiting : min(cohort.stop, waiting + limits.rows + limits.extra_rows - rows)]:
            longest, widest = max(longest, draft.job.length), max(widest, len(draft.job.context))
            at_most, now = ((rows + 1) * (length - cohort.prefix) * self._token_bytes for length in (longest, widest))
            if rows and (at_most > limits.row_bytes or (rows >= limits.rows and now > limits.extra_row_bytes)):
                break
            rows += 1
        count = rows - len(active)
        return count if count * REFILL_SHARE >= rows or waiting + count == cohort.stop else 0

    def _prefill(self, first: int, last: int, pool: RowPool, active: list[Draft]) -> Iterator[list[Draft]]:
        leaves = self._bounds[first + 1 : last + 1] - 1
        for start, stop in self._chunks(first, last):
            low, high = np.searchsorted(leaves, [start, stop])
            drafts, offsets = self._drafts[first + low : first + high], leaves[low:high] - start
            self._extend(drafts, self._walker.feed(start, stop, offsets))
            self._advance(stop - start)
            if going_on := [(draft, offset) for draft, offset in zip(drafts, offsets, strict=True) if not draft.output]:
                pool.add([self._walker.path_slots(offset) for _, offset in going_on])
                active += [draft for draft, _ in going_on]
            for draft, offset in zip(drafts, offsets, strict=True):
                if draft.output and draft.job.is_continued:
                    slots = self._walker.path_slots(offset)[self._prefix :]
                    self._keep(draft, [buffer[:, slots.to(buffer.device)] for buffer in self._walker.buffers])
            yield [draft for draft in drafts if draft.output]

    def _chunks(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        """These prompts' nodes that must be computed. The others are restored as the walk reaches them."""
        start = int(self._bounds[first])
        for prompt in range(first, last):
            if recall := self._recalls[prompt]:
                if self._recalled[prompt]:
                    yield from even_spans(start, int(self._bounds[prompt]), self._limits.chunk_tokens)
                    self._walker.restore(self._tree.shared[prompt], recall)
                    start = int(self._bounds[prompt]) + self._recalled[prompt]
                self._turns.release(recall)
                self._recalls[prompt] = None
        yield from even_spans(start, int(self._bounds[last]), self._limits.chunk_tokens)

    def _keep(self, draft: Draft, own: Sequence[Tensor]) -> None:
        """For the turn that follows. `own` is what the draft has fed after its cohort's prefix."""
        is_prefix_held = self._kept_prefix is not None
        if not self._turns.has_room(own[0].shape[1] + (0 if is_prefix_held else self._prefix), self._token_bytes):
            return
        if self._kept_prefix is None:
            self._kept_prefix = Stretch.copy_of([buffer[:, : self._prefix] for buffer in self._walker.buffers])
        tokens = np.concatenate([draft.job.context, np.array(draft.tokens, np.int32)])[: self._prefix + own[0].shape[1]]
        self._turns.keep(tokens, [self._kept_prefix, Stretch.copy_of(own)])

    def _extend(self, drafts: Sequence[Draft], logits: Tensor) -> None:
        extend(drafts, logits)
        self._advance(len(drafts))
