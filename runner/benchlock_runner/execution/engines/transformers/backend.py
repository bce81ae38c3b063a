"""Running jobs on a loaded model: on the prefix tree if the config and a probe allow it, else in batches."""

from collections.abc import Iterator
from typing import Any

import torch
from transformers import GenerationConfig

from benchlock_frozen.errors import BenchlockError
from benchlock_runner.execution.engine import Finished
from benchlock_runner.execution.engines.transformers.attention import Unsuited, routed_attention
from benchlock_runner.execution.engines.transformers.batches import Batches
from benchlock_runner.execution.engines.transformers.hardware import Limits
from benchlock_runner.execution.engines.transformers.packed_linear import pack_linear_layers
from benchlock_runner.execution.engines.transformers.probes import ignores_padding, is_causal, probe_tree
from benchlock_runner.execution.engines.transformers.suitability import rope_depends_on_length
from benchlock_runner.execution.engines.transformers.tree_decoding import TreeDecoder
from benchlock_runner.execution.engines.transformers.tree_scoring import score_on_tree
from benchlock_runner.execution.progress import Progress
from benchlock_runner.execution.tokens.drafts import Decoder, Draft
from benchlock_runner.execution.tokens.work import Work


@torch.inference_mode()
def run_work(
    model: Any, work: Work, decoder: Decoder, limits: Limits, obstacle: str | None, progress: Progress
) -> Iterator[Finished]:
    """`obstacle` is a reason, known beforehand, not to use the tree."""
    _check_vocabulary(model, work)
    # The spec alone decides how to decode; the model's own config may hold a repetition penalty or beams.
    model.generation_config = GenerationConfig(decoder_start_token_id=model.generation_config.decoder_start_token_id)
    if work.generate_jobs:
        pack_linear_layers(model)
    drafts = [Draft(index, job, decoder) for index, job in enumerate(work.generate_jobs)]
    token_bytes = 0
    if obstacle is None:
        try:
            token_bytes = probe_tree(model, limits)
        except Unsuited as reason:
            obstacle = str(reason)
    workload = work.workload(shares_prefixes=obstacle is None)
    if obstacle is None:
        progress.start(workload.tree_tokens + workload.max_new_tokens)
        with routed_attention(model):
            if work.score_jobs:
                yield from map(work.scored, score_on_tree(model, work.score_jobs, limits, progress.advance))
            if drafts:
                decoding = TreeDecoder(model, drafts, limits, token_bytes, progress.advance)
                yield from _finished(decoding.run(), work, progress)
        return
    batches = Batches(model, limits, _may_pad(model, work), progress.advance)
    progress.note(f"running sorted batches instead of the prefix tree: {obstacle}")
    progress.start(workload.prompt_tokens + workload.max_new_tokens)
    yield from map(work.scored, batches.score(work.score_jobs))
    yield from _finished(batches.generate(drafts), work, progress)


def _finished(ended: Iterator[list[Draft]], work: Work, progress: Progress) -> Iterator[Finished]:
    for drafts in filter(None, ended):
        progress.expected_tokens -= sum(draft.job.decoding.max_tokens - len(draft.tokens) for draft in drafts)
        yield work.generated(drafts)


def _may_pad(model: Any, work: Work) -> bool:
    if not model.config.is_encoder_decoder and not is_causal(model):
        raise BenchlockError("the model is not causal: its tokens see those after them", "use a generative model")
    return not rope_depends_on_length(model.config, work.longest) and ignores_padding(model)


def _check_vocabulary(model: Any, work: Work) -> None:
    size = model.get_input_embeddings().num_embeddings
    if (highest := work.highest_token) >= size:
        cause = f"the tokenizer gives the token {highest}, but the model knows only {size}"
        raise BenchlockError(cause, "the tokenizer does not belong to these weights")
