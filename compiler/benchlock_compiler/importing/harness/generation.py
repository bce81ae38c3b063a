"""`generation_kwargs` and `repeats` as a scenario's `generate`."""

from benchlock_compiler.importing.drafts import Keys
from benchlock_compiler.importing.settings import Settings

DEFAULT_MAX_TOKENS = 256
_MAX_TOKENS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")  # the first wins
_NEUTRAL = {"num_beams": 1, "repetition_penalty": 1, "length_penalty": 1, "min_new_tokens": 0, "min_p": 0}


def read_generation(task: Settings, fewshot_delimiter: str) -> Keys:
    settings = task.part("generation_kwargs")
    limits = [settings.count(key, DEFAULT_MAX_TOKENS, 1) for key in _MAX_TOKENS if key in settings]
    stops = settings.each("until", str) if "until" in settings.values else [fewshot_delimiter]
    keys: Keys = {"max_tokens": limits[0] if limits else DEFAULT_MAX_TOKENS}
    if any(stops):
        keys["stop"] = list(dict.fromkeys(filter(None, stops)))
    temperature = settings.get("temperature", int, float, default=0)
    top = {"top_p": settings.get("top_p", int, float), "top_k": settings.get("top_k", int)}
    if settings.get("do_sample", bool, default=temperature > 0):
        if not temperature > 0:
            raise task.error("generation_kwargs", "`do_sample` needs a `temperature` above 0")
        keys |= {"temperature": temperature} | {key: value for key, value in top.items() if value and value > 0}
    if (samples := task.count("repeats", 1, 1)) > 1:
        keys |= {"temperature": keys.get("temperature", 0), "samples": samples}
    settings.pass_over(key for key, neutral in _NEUTRAL.items() if settings.values.get(key) == neutral)
    settings.refuse_unread("the generation setting")
    return keys
