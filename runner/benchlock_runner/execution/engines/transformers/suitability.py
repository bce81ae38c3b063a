"""What a model's config says about whether a tree mask is exact for it."""

from typing import Any

_LOCAL_ATTENTION_KEYS = ("sliding_window", "attention_chunk_size", "window_size", "attention_window_size")
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


def tree_obstacle(config: Any, longest: int) -> str | None:
    """Why the tree cannot run sequences of up to `longest` tokens, if the config gives a reason."""
    if config.is_encoder_decoder:
        return "the model is an encoder-decoder"
    text = config.get_text_config()
    if getattr(text, "alibi", False) or text.model_type in ("bloom", "mpt"):
        return "the model uses ALiBi"
    if others := set(getattr(text, "layer_types", None) or ()) - _ATTENTION_LAYERS:
        return f"the model has {min(others)} layers"
    for key in _LOCAL_ATTENTION_KEYS:
        if isinstance(size := getattr(text, key, None), int) and 0 < size < longest:
            return f"sequences are longer than the model's sliding window of {size:,} tokens"
    if rope_depends_on_length(config, longest):
        return "the model's position encoding changes with the length of a sequence"
    return None


def rope_depends_on_length(config: Any, longest: int) -> bool:
    text = config.get_text_config()
    parameters = getattr(text, "rope_parameters", None) or {}
    for rope in [parameters, *(value for value in parameters.values() if isinstance(value, dict))]:
        kind = rope.get("rope_type", "")
        if kind == "longrope" or "dynamic" in kind:
            fixed_up_to = min(rope.get("original_max_position_embeddings") or longest, text.max_position_embeddings)
            if longest > fixed_up_to:
                return True
    return False
