"""Trying a faster method on a few tokens, against the model's plain forward pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig

from benchlock_runner.execution.engines.checkpoints.memory import is_out_of_memory
from benchlock_runner.execution.engines.transformers.attention import Unsuited, routed_attention
from benchlock_runner.execution.engines.transformers.batches import padded
from benchlock_runner.execution.engines.transformers.hardware import Limits, input_device
from benchlock_runner.execution.engines.transformers.row_pool import RowPool
from benchlock_runner.execution.engines.transformers.walker import Walker
from benchlock_runner.execution.tokens.jobs import Tokens
from benchlock_runner.execution.tokens.prefix_tree import PrefixTree

# Relative error that rounding explains. A token that sees the wrong tokens is off by far more.
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 5e-2}


def _sequences(model: Any) -> tuple[Tokens, Tokens]:
    """Two that part after their third token."""
    vocabulary = model.get_input_embeddings().num_embeddings
    tokens = (np.arange(11, 22, dtype=np.int32) ** 2) % (vocabulary - 3) + 3
    return tokens[:7], np.concatenate([tokens[:3], tokens[7:]])


def _agree(model: Any, found: Tensor, expected: Tensor) -> bool:
    """Logits may sit far from zero. That widens their rounding error, but says nothing of the prediction."""
    found, expected = (logits.float().where(expected.isfinite(), 0) for logits in (found, expected))
    centred = expected - expected.mean(-1, keepdim=True)
    difference = found - found.mean(-1, keepdim=True) - centred
    rounding = torch.finfo(model.dtype).eps * expected.norm()
    return bool(difference.norm() <= _TOLERANCES[model.dtype] * centred.norm() + rounding)


def _plain_logits(model: Any, *sequences: Tokens) -> Tensor:
    logits: Tensor = model(**padded(sequences, input_device(model)), use_cache=False).logits
    return logits


def probe_tree(model: Any, limits: Limits) -> int:
    """The bytes of keys and values per token. Raises `Unsuited` unless the tree gives the plain logits."""
    sequences = _sequences(model)
    tree = PrefixTree.of([sequence[:-1] for sequence in sequences])
    expected = _plain_logits(model, *sequences)[tree.order]
    walker = Walker(model, tree, limits)
    with routed_attention(model):
        try:
            # The first chunk holds a branch, the second resumes one, and then the row is decoded.
            walked = [walker.feed(start, stop, np.arange(stop - start)) for start, stop in ((0, 7), (7, 9))]
            pool = RowPool(model, walker.buffers, prefix=3)
            pool.add([walker.path_slots(1)])
            decoded = pool.step([int(sequences[tree.order[1]][-1])])
        except (RuntimeError, TypeError, ValueError, IndexError, AttributeError) as error:
            if is_out_of_memory(error):
                raise
            raise Unsuited(f"the model fails under a tree mask ({type(error).__name__})") from error
    if not _agree(model, torch.cat([*walked, decoded]), torch.cat([expected[0, :-1], expected[1, 3:]])):
        raise Unsuited("a tree mask changes the model's output")
    return sum(buffer[:, 0].numel() * buffer.element_size() for buffer in walker.buffers)


def is_causal(model: Any) -> bool:
    """An encoder loads as a language model too, and would see each token that it is asked to predict."""
    first, second = _plain_logits(model, *_sequences(model))[:, :3]
    return not first.isfinite().all() or _agree(model, first, second)


def ignores_padding(model: Any) -> bool:
    """Recurrent layers, for one, read padding as text."""
    long, short = _sequences(model)[0], _sequences(model)[1][-3:]
    config = GenerationConfig(
        max_new_tokens=2, do_sample=False, output_logits=True, return_dict_in_generate=True, pad_token_id=0
    )

    def steps(*sequences: Tokens) -> Tensor:
        inputs = padded(sequences, input_device(model), on_left=not model.config.is_encoder_decoder)
        return torch.stack(model.generate(**inputs, generation_config=config).logits)[:, 0]

    return _agree(model, steps(short, long), steps(short))
