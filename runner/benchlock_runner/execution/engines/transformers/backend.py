"""Running jobs on a loaded model: on the prefix tree if the config and a probe allow it, else in batches."""

import gc
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import torch
from transformers import GenerationConfig

from benchlock_frozen.errors import BenchlockError, first_line
from benchlock_runner.execution.engine import Finished
from benchlock_runner.execution.engines.checkpoints.memory import is_out_of_memory
from benchlock_runner.execution.engines.transformers.attention import Unsuited, routed_attention
from benchlock_runner.execution.engines.transformers.batches import Batches
from benchlock_runner.execution.engines.transformers.hardware import Limits
from benchlock_runner.execution.engines.transformers.packed_linear import pack_linear_layers
from benchlock_runner.execution.engines.transformers.probes import ignores_padding, is_causal, probe_tree
from benchlock_runner.execution.engines.transformers.suitability import rope_depends_on_length
from benchlock_runner.execution.engines.transformers.tree_decoding import TreeDecoder
from benchlock_runner.execution.engines.transformers.tree_scoring import score_on_tree
from benchlock_runner.execution.engines.transformers.turn_cache import TurnCache
from benchlock_runner.execution.engines.transformers.widening import widen_linear_layers
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tokens.drafts import Decoder, Draft
from benchlock_runner.execution.tokens.work import Work


@torch.inference_mode()
def run_plan(
    model: Any, plan: Mapping[str | None, Work], decoder: Decoder, limits: Limits, progress: Progress, turns: TurnCache
) -> Generator[Finished, None, Limits]:
    """Each key of `plan` is a reason not to use the tree for that work. Returns the limits that memory allowed."""
    for work in plan.values():
        work.check_vocabulary(model.get_input_embeddings().num_embeddings)
    # The spec alone decides how to decode; the model's own config may hold a repetition penalty or beams.
    model.generation_config = GenerationConfig(decoder_start_token_id=model.generation_config.decoder_start_token_id)
    pack_linear_layers(model)
    widen_linear_layers(model)
    while True:
        try:
            yield from _attempt(model, plan, decoder, limits, progress, turns)
            return limits
        except IndexError as error:
            if "index out of range in self" not in str(error):
                raise
            raise BenchlockError("a prompt is longer than the model's positions", "lower `max_length`") from None
        except (RuntimeError, MemoryError) as error:
            limits = _shrunk(limits, error, progress)
        turns.clear()
        gc.collect()  # outside the handler, whose traceback holds the tensors
        torch.cuda.empty_cache()
        plan = {obstacle: rest for obstacle, work in plan.items() if (rest := work.remaining())}


def _shrunk(limits: Limits, error: Exception, progress: Progress) -> Limits:
    if not is_out_of_memory(error):
        raise error
    if (smaller := limits.halved()) is None:
        hint = "use a smaller dtype, or spread the model with --option device_map=auto"
        raise BenchlockError(f"memory runs out even one token at a time: {first_line(error)}", hint) from None
    progress.note(f"out of memory; going on with batch_tokens={smaller.chunk_tokens},batch_rows={smaller.rows}")
    return smaller


def _attempt(
    model: Any, plan: Mapping[str | None, Work], decoder: Decoder, limits: Limits, progress: Progress, turns: TurnCache
) -> Iterator[Finished]:
    token_bytes, objection = 0, None
    try:
        token_bytes = probe_tree(model, limits) if None in plan else 0
    except Unsuited as reason:
        objection = str(reason)
    shares = [(obstacle or objection, work) for obstacle, work in plan.items()]
    workloads = [work.workload(shares_prefixes=obstacle is None) for obstacle, work in shares]
    progress.start(sum(workload.tree_tokens + workload.max_new_tokens for workload in workloads))
    for obstacle, work in shares:
        drafts = [Draft(index, job, decoder) for index, job in enumerate(work.generate_jobs)]
        if obstacle is None:
            yield from _on_tree(model, work, drafts, limits, token_bytes, progress, turns)
        else:
            batches = Batches(model, limits, _may_pad(model, work), progress.advance)
            progress.note(f"running sorted batches instead of the prefix tree: {obstacle}")
            yield from map(work.scored, batches.score(work.score_jobs))
            yield from _finished(batches.generate(drafts), work, progress)


def _on_tree(
    model: Any, work: Work, drafts: list[Draft], limits: Limits, token_bytes: int, progress: Progress, turns: TurnCache
) -> Iterator[Finished]:
    with routed_attention(model):
        if work.score_jobs:
            yield from map(work.scored, score_on_tree(model, work.score_jobs, limits, progress.advance))
        if drafts:
            decoder = TreeDecoder(model, drafts, limits, token_bytes, progress.advance, turns)
            progress.expected_tokens -= decoder.recalled_tokens
            yield from _finished(decoder.run(), work, progress)


def _finished(ended: Iterator[list[Draft]], work: Work, progress: Progress) -> Iterator[Finished]:
    for drafts in filter(None, ended):
        progress.expected_tokens -= sum(draft.job.decoding.max_tokens - len(draft.tokens) for draft in drafts)
        yield work.generated(drafts)


def _may_pad(model: Any, work: Work) -> bool:
    if not model.config.is_encoder_decoder and not is_causal(model):
        raise BenchlockError("the model is not causal: its tokens see those after them", "use a generative model")
    return not rope_depends_on_length(model.config, work.longest) and ignores_padding(model)
