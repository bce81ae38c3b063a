"""A model's chat template, with the clock stopped."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from benchlock_runner.execution.tasks import Message

# transformers gives templates a `strftime_now` that reads the clock, and lets a caller pass only plain data.
# So a macro of that name goes first. The newline after it is trimmed, as after any block.
_STOPPED_CLOCK = (
    "{% macro strftime_now(format) %}{% set result = namespace(text=format) %}"
    "{% for code, text in date_codes.items() %}{% set result.text = result.text.replace(code, text) %}{% endfor %}"
    "{{ result.text }}{% endmacro %}\n"
)
_CODES = "aAbBcdefFHIjmMpSTuwxXyYzZ"
_UNPADDED_CODES = "dHIjm"


def render_chat(tokenizer: Any, messages: Sequence[Message], today: date) -> str:
    template = tokenizer.get_chat_template()
    settings = {}
    if "strftime_now" in template:
        codes = {f"%{code}": today.strftime(f"%{code}") for code in _CODES}
        codes |= {f"%-{code}": str(int(codes[f"%{code}"])) for code in _UNPADDED_CODES}
        settings = {"chat_template": _STOPPED_CLOCK + template, "date_codes": codes}
    return str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **settings))
