"""Loading a checkpoint's parts, with failures explained."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchlock_frozen.errors import BenchlockError, first_line
from benchlock_runner.execution.engines.transformers.checkpoint import Checkpoint
from benchlock_runner.execution.engines.transformers.hardware import tune_torch


@contextmanager
def _loading(what: str, checkpoint: Checkpoint) -> Iterator[Any]:
    """Yields the transformers module. Collecting garbage during its imports only costs time."""
    tune_torch()
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        import transformers

        yield transformers
    except BenchlockError:
        raise
    except Exception as error:  # transformers raises whatever the files provoke
        raise BenchlockError(f"the {what} of {checkpoint.name} cannot be loaded: {first_line(error)}") from error
    finally:
        if was_collecting:
            gc.enable()


def _source(checkpoint: Checkpoint) -> dict[str, Any]:
    return {"pretrained_model_name_or_path": checkpoint.name, "revision": checkpoint.commit, "trust_remote_code": False}


def load_config(checkpoint: Checkpoint) -> Any:
    with _loading("config", checkpoint) as transformers:
        return transformers.AutoConfig.from_pretrained(**_source(checkpoint))


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    with _loading("tokenizer", checkpoint) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(**_source(checkpoint))
    # With no tokenizer files, transformers builds one that knows its special tokens alone.
    if not set(tokenizer("a test", add_special_tokens=False)["input_ids"]) - set(tokenizer.all_special_ids):
        raise BenchlockError(f"{checkpoint.name} has no usable tokenizer", "save the tokenizer beside the weights")
    return tokenizer


def load_model(checkpoint: Checkpoint, config: Any, dtype: str, device: str) -> Any:
    with _loading("weights", checkpoint) as transformers:
        import torch

        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise BenchlockError(
                f"the device {device} is not available: {first_line(error)}", "use --device cpu"
            ) from None
        loader = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        model, report = loader.from_pretrained(
            **_source(checkpoint), dtype=getattr(torch, dtype), output_loading_info=True
        )
        # transformers fills a missing weight with random numbers, which would be scored without a word.
        if missing := sorted(report["missing_keys"]):
            cause = f"{checkpoint.name} lacks {len(missing)} weights of a language model, such as {missing[0]}"
            raise BenchlockError(cause, "it may be an adapter, a classifier or a bare encoder")
        return model.to(device).eval()


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    configured = model.generation_config.eos_token_id
    tokens = [*(configured if isinstance(configured, list) else [configured]), tokenizer.eos_token_id]
    return {token for token in tokens if token is not None}
