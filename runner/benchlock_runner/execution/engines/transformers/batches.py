"""The fall-back: batches of similar length through the model's own attention, cache and `generate`."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig

from benchlock_runner.execution.engines.transformers.hardware import Limits, input_device
from benchlock_runner.execution.engines.transformers.logits import extend, logits_at, read_targets
from benchlock_runner.execution.engines.transformers.suitability import rope_depends_on_length
from benchlock_runner.execution.tokens.drafts import Draft
from benchlock_runner.execution.tokens.jobs import Likelihood, ScoreJob, Tokens

PAD = 0  # always masked, so any token will do
GENERATION_CHUNKS = 8  # a batch for generation holds as many tokens as this many scoring batches


def padded(sequences: Sequence[Tokens], device: Any, on_left: bool = False) -> dict[str, Tensor]:
    width = max(map(len, sequences))
    ids, mask = np.full((len(sequences), width), PAD, np.int64), np.zeros((len(sequences), width), np.int64)
    for row, sequence in enumerate(sequences):
        span = slice(width - len(sequence), width) if on_left else slice(len(sequence))
        ids[row, span], mask[row, span] = sequence, 1
    return {"input_ids": torch.as_tensor(ids, device=device), "attention_mask": torch.as_tensor(mask, device=device)}


class Batches:
    def __init__(self, model: Any, limits: Limits, may_pad: bool, advance: Callable[[int], None]) -> None:
        self._model = model
        self._limits = limits
        self._may_pad = may_pad  # if not, only sequences of one length share a batch
        self._advance = advance
        self._is_seq2seq = bool(model.config.is_encoder_decoder)
        self._decoder_start = model.generation_config.decoder_start_token_id

    def score(self, jobs: Sequence[ScoreJob]) -> Iterator[list[tuple[int, Likelihood]]]:
        # Choices that differ only in their last token need one pass between them.
        twins: dict[tuple[bytes, bytes], list[int]] = {}
        for index, job in enumerate(jobs):
            twins.setdefault((job.context.tobytes(), job.target[:-1].tobytes()), []).append(index)
        groups = list(twins.values())
        for batch in self._batches([jobs[group[0]].length for group in groups], self._limits.chunk_tokens):
            scored = self._score_batch(jobs, [groups[index] for index in batch])
            self._forget_length(jobs[groups[batch[0]][0]].length)
            yield scored

    def _score_batch(self, jobs: Sequence[ScoreJob], groups: list[list[int]]) -> list[tuple[int, Likelihood]]:
        device = input_device(self._model)
        leaders = [jobs[group[0]] for group in groups]
        if self._is_seq2seq:
            inputs = padded([job.context for job in leaders], device)
            shifted = [np.insert(job.target[:-1], 0, self._decoder_start) for job in leaders]
            inputs["decoder_input_ids"] = padded(shifted, device)["input_ids"]
        else:
            inputs = padded([job.inputs for job in leaders], device)
        starts = [0 if self._is_seq2seq else len(job.context) - 1 for job in leaders]
        cells = [(row, starts[row] + offset) for row, job in enumerate(leaders) for offset in range(len(job.target))]
        logits = logits_at(self._model, *torch.tensor(cells, device=device).T, **inputs)
        results = []
        for group, (low, high) in zip(
            groups, pairwise(np.cumsum([0, *(len(job.target) for job in leaders)])), strict=True
        ):
            for index in group:
                targets = torch.as_tensor(jobs[index].target, dtype=torch.long, device=device)
                values, likeliest = read_targets(
                    logits[low:high].clone(), torch.arange(high - low, device=device), targets
                )
                results.append((index, Likelihood(sum(values), all(likeliest))))
                self._advance(jobs[index].length)
        return results

    def generate(self, drafts: Sequence[Draft]) -> Iterator[list[Draft]]:
        # One limit per batch, or a long prompt could be carried past the window by another row's limit.
        def limit(draft: Draft) -> int:
            return draft.job.decoding.max_tokens

        for _, alike in groupby(sorted(drafts, key=limit), key=limit):
            group = list(alike)
            for batch in self._batches(
                [draft.job.length for draft in group], GENERATION_CHUNKS * self._limits.chunk_tokens
            ):
                chosen = [group[index] for index in batch]
                self._generate_batch(chosen)
                self._forget_length(chosen[0].job.length)
                self._advance(sum(len(draft.job.context) for draft in chosen))
                yield chosen

    def _generate_batch(self, drafts: Sequence[Draft]) -> None:
        """`generate` only runs the model: tokens are chosen, and rows ended, exactly as on the tree."""

        def force(ids: Tensor, logits: Tensor) -> Tensor:
            rows = [row for row, draft in enumerate(drafts) if not draft.output]
            extend([drafts[row] for row in rows], logits[rows])
            self._advance(len(rows))
            forced = torch.full_like(logits, -torch.inf)
            forced[range(len(drafts)), [draft.tokens[-1] if draft.tokens else PAD for draft in drafts]] = 0
            return forced

        def ended(ids: Tensor, logits: Tensor, **_: Any) -> Tensor:
            return torch.tensor([draft.output is not None for draft in drafts], device=ids.device)

        inputs = padded(
            [draft.job.context for draft in drafts], input_device(self._model), on_left=not self._is_seq2seq
        )
        config = GenerationConfig(max_new_tokens=drafts[0].job.decoding.max_tokens, do_sample=False, pad_token_id=PAD)
        self._model.generate(**inputs, generation_config=config, logits_processor=[force], stopping_criteria=[ended])

    def _forget_length(self, length: int) -> None:
        """Dynamic RoPE keeps the frequencies of the longest sequence so far, until it sees a short one."""
        if rope_depends_on_length(self._model.config, length):
            inputs = padded([np.array([PAD])], input_device(self._model))
            self._model(**inputs, **({"decoder_input_ids": inputs["input_ids"]} if self._is_seq2seq else {}))

    def _batches(self, lengths: Sequence[int], most_tokens: int) -> Iterator[list[int]]:
        """Longest first, so that running out of memory happens at once or never."""
        batch: list[int] = []
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            if batch:
                is_full = (len(batch) + 1) * lengths[batch[0]] > most_tokens or len(batch) == self._limits.rows
                if is_full or not (self._may_pad or lengths[index] == lengths[batch[0]]):
                    yield batch
                    batch = []
            batch.append(index)
        if batch:
            yield batch
