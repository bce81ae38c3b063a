"""What a task asks of a model, as a scenario's keys."""

from dataclasses import dataclass, replace
from typing import Literal

from benchlock_compiler.importing.drafts import Keys
from benchlock_compiler.importing.harness.fields import Field, FieldReader, of_constant, of_expression, printed
from benchlock_compiler.importing.harness.files import FunctionTag
from benchlock_compiler.importing.settings import Settings

Asking = Literal["choices", "contexts", "continuation", "text", "generate"]
LONGEST_REPEATED = 60  # a longer expression that is needed twice gets a name
_NOTHING = of_constant("")


@dataclass(frozen=True)
class Wording:
    """How a row is shown, as an item or as a shot."""

    text: Field
    target: Field
    choices: Field | None
    prefix: Field | None
    target_delimiter: str
    fewshot_delimiter: str


def read_wording(settings: Settings, reader: FieldReader, inherited: Wording | None = None) -> Wording:
    """`fewshot_config` inherits whatever it does not set."""

    def field(key: str, default: Field | None, *kinds: type, choices: Field | None = None) -> Field | None:
        return reader.read(settings, key, *kinds, choices=choices) if key in settings.values else default

    base = inherited or Wording(_NOTHING, _NOTHING, None, None, " ", "\n\n")
    choices = field("doc_to_choice", base.choices, list, dict, FunctionTag)
    prefix = field("gen_prefix", base.prefix)
    return Wording(
        field("doc_to_text", None, int, FunctionTag, choices=choices) or base.text,
        field("doc_to_target", None, int, list, FunctionTag, choices=choices) or base.target,
        choices,
        None if prefix and prefix.constant == "" else prefix,
        settings.get("target_delimiter", str, default=base.target_delimiter),
        settings.get("fewshot_delimiter", str, default=base.fewshot_delimiter),
    )


class PromptKeys:
    def __init__(self, wording: Wording, asking: Asking) -> None:
        self.wording = wording
        self.asking = asking
        self.variables: Keys = {}

    @property
    def answer_separator(self) -> str:
        return "" if self.asking == "continuation" else self.wording.target_delimiter

    def of_item(self) -> Keys:
        wording = self.wording
        if self.asking == "text":
            return {"text": wording.target.template}
        keys: Keys = {} if self.asking == "contexts" else {"prompt": _prompt(wording)}
        if self.asking == "generate":
            keys["answer"] = self._answer()
        elif self.asking == "continuation":
            keys["continuation"] = wording.target.template
        else:
            gold = wording.text if self.asking == "contexts" else wording.target
            choices = self._choices(is_repeated=gold.kind != "number")
            keys |= {self.asking: choices.template, "answer_index": self._position(gold, choices).template}
            keys |= {"continuation": wording.target.template} if self.asking == "contexts" else {}
        if self.answer_separator != " ":
            keys["answer_separator"] = self.answer_separator
        return keys

    def of_shots(self, shown: Wording, are_written: bool) -> Keys:
        """`are_written`: the shots are not rows of the dataset, so their answers need not be among any choices."""
        keys: Keys = {} if shown.fewshot_delimiter == "\n\n" else {"separator": shown.fewshot_delimiter}
        # After a prefix, the answer's template decides whether a space is needed.
        joint = "" if shown.prefix else shown.target_delimiter
        if joint != self.answer_separator:
            keys["answer_separator"] = joint
        own = replace(self.wording, target_delimiter=shown.target_delimiter, fewshot_delimiter=shown.fewshot_delimiter)
        if self.asking != "contexts" and (shown != own or shown.prefix or (are_written and shown.choices)):
            answer = _shot_answer(shown)
            keys["prompt"] = _prompt(shown)
            keys["answer"] = _after_prefix(shown.prefix, answer) if shown.prefix else answer.template
        return keys

    def named_target(self) -> str:
        return self._named("gold_text", self.wording.target)

    def _named(self, name: str, field: Field) -> str:
        if field.expression:
            return field.expression
        self.variables[name] = field.template
        return name

    def _choices(self, is_repeated: bool) -> Field:
        choices = self.wording.choices
        assert choices
        if choices.is_printed and choices.kind != "list":
            choices = of_expression(f"{self._named('choice_text', choices)} | as_list")
        if is_repeated and len(choices.expression or "") > LONGEST_REPEATED:
            self.variables["choice_list"] = choices.template
            return of_expression("choice_list")
        return choices

    def _position(self, gold: Field, choices: Field) -> Field:
        """Without a row, nothing tells whether a gold is a position or the text of a choice."""
        if gold.kind == "number":
            return gold
        digits = ", digits=true" if gold.is_printed and gold.kind is None else ""
        return of_expression(f"{self._named('gold_text', gold)} | position_in({choices.expression}{digits})")

    def _answer(self) -> object:
        target = self.wording.target
        if self.wording.choices:
            choices = self._choices(is_repeated=target.kind != "number")
            return printed(f"{_operand(choices)}[{self._position(target, choices).expression}]")
        if target.is_printed and target.kind is None:
            return printed(f"{self.named_target()} | as_list")
        return target.template


def _operand(field: Field) -> str | None:
    return f"({field.expression})" if "|" in (field.expression or "") else field.expression


def _prompt(wording: Wording) -> object:
    """Before a prefix, the delimiter stands only where the two would otherwise touch."""
    text, prefix = wording.text, wording.prefix
    if prefix is None:
        return text.template
    if prefix.constant and prefix.constant[0].isspace():
        return text.jinja + prefix.jinja
    delimiter = of_constant(wording.target_delimiter)
    if prefix.constant and (ending := _last_character(text)) is not None:
        return text.jinja + (delimiter.jinja if ending.strip() else "") + prefix.jinja
    gap = printed(f"{delimiter.expression} if (asked | string)[-1:].strip() and (prefix | string)[:1].strip()")
    return f"{text.bound_to('asked')}{prefix.bound_to('prefix')}{{{{ asked }}}}{gap}{{{{ prefix }}}}"


def _last_character(field: Field) -> str | None:
    if isinstance(field.constant, str):
        return field.constant[-1:]
    source = field.jinja.rstrip()
    return None if source.endswith(("}}", "%}", "#}")) else field.jinja[-1]


def _shot_answer(shown: Wording) -> Field:
    """A number selects a choice, a list gives its first entry, and a text stands as it is."""
    target, choices = shown.target, shown.choices
    if target.kind == "text" or (target.kind == "number" and not choices):
        return target
    first = "(gold | as_list)[0]" if target.is_printed else "gold if gold is string or gold is number else gold[0]"
    if not choices:
        return Field(target.bound_to("gold") + printed(first), None)
    listed = "(shown | as_list)" if choices.is_printed else "shown"
    is_position = "(gold | string).isdigit()" if target.is_printed else "gold is number"
    chosen = printed(f"{listed}[gold | int] if {is_position} else ({first})")
    return Field(choices.bound_to("shown") + target.bound_to("gold") + chosen, None)


def _after_prefix(prefix: Field, answer: Field) -> str:
    if prefix.constant and prefix.constant[-1].isspace():
        return answer.jinja
    setting = f"{{% set said %}}{answer.jinja}{{% endset %}}"
    if prefix.constant:
        return f"{setting}{{{{ ' ' if said[:1].strip() }}}}{{{{ said }}}}"
    gap = printed("' ' if (prefix | string)[-1:].strip() and said[:1].strip()")
    return f"{setting}{prefix.bound_to('prefix')}{gap}{{{{ said }}}}"
