"""The Jinja environment: sandboxed, with keys before methods and nothing unseeded."""

import json
import operator
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import regex
from jinja2 import Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from benchlock_compiler.draws import Draw
from benchlock_compiler.templates import limits, rereading
from benchlock_compiler.templates.faults import TemplateFault
from benchlock_compiler.templates.values import Method, Missing, Null, printable
from benchlock_frozen.errors import shorten

DRAW = "<draw>"  # the scope's key for the item's `Draw`; no template can spell it
REGEX_SECONDS = 10
_NO_DEFAULT = object()
_COMPARISONS: dict[str, Callable[[Any, Any], object]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda a, b: a in b,
    "notin": lambda a, b: a not in b,
}
_LAZY_FILTERS = ("batch", "items", "map", "reject", "rejectattr", "reverse", "select", "selectattr", "slice", "unique")
_TEXT_FILTERS = ("capitalize", "lower", "regex_replace", "replace", "title", "trim", "upper")
_CARRIAGE_RETURN = "\U0010fffd"  # stands in for it while Jinja, which would make it a newline, parses


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "%"})
    concat = staticmethod(limits.joined)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        limits.check_operands(operator, left, right)
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        limits.take_steps(1)
        return super().call(context, function, *args, **kwargs)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return _guarded(attribute, super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, Undefined):
            printable(argument)
        return _guarded(argument, super().getitem(obj, argument))


def _guarded(name: object, value: Any) -> Any:
    return Method(str(name), value) if callable(value) and not isinstance(value, Undefined) else value


def _draw(context: Context) -> Draw:
    draw = context.get(DRAW)
    if not isinstance(draw, Draw):
        raise TemplateFault("a random draw needs an item", "draw in `vars` or in the prompt")
    return draw


@pass_context
def _shuffle(context: Context, values: Iterable[object], purpose: str) -> list[object]:
    return _draw(context).shuffle(purpose, values)


@pass_context
def _pick(context: Context, values: Iterable[object], purpose: str) -> object:
    return _draw(context).choice(purpose, list(values))


def _regex_replace(text: str, pattern: str, replacement: str, count: int = 0) -> str:
    text = str(printable(text))
    if len(text) * len(replacement) > limits.MAX_CHARACTERS:  # only then is it worth counting the matches first
        matches = count or regex.subn(pattern, "", text, timeout=REGEX_SECONDS)[1]
        limits.check_operands("*", matches, replacement)
    return str(regex.sub(pattern, replacement, text, count=count, timeout=REGEX_SECONDS))


def _as_number(value: object) -> float | None:
    try:
        return float(value) if isinstance(value, str | int | float) else None
    except ValueError:
        return None


def _float(value: object, default: object = _NO_DEFAULT) -> object:
    """Jinja's own `float` and `int` turn anything unreadable into 0."""
    number = _as_number(value)
    if number is None and default is _NO_DEFAULT:
        raise TemplateFault(f"{shorten(printable(value))} is not a number")
    return default if number is None else number


def _int(value: object, default: object = _NO_DEFAULT) -> object:
    if _as_number(value) is None:
        return _float(value, default)
    assert isinstance(value, str | int | float)
    try:
        return int(value)
    except ValueError:
        return int(float(value))


def _compare(left: object, name: str, right: Any) -> bool:
    """CSV cells are text, so `label == 1` would be false for every row and nobody would know."""
    others = right if name in ("in", "notin") and isinstance(right, list | tuple) else [right]
    if others and all(_is_text_against_number(left, other) or _is_text_against_number(other, left) for other in others):
        hint = "convert the text with `| int`, compare with a quoted value, or declare the column's `types`"
        raise TemplateFault(f"text is compared with a value of another type: {left!r} and {shorten(right)}", hint)
    return bool(_COMPARISONS[name](left, right))


def _is_text_against_number(text: object, number: object) -> bool:
    if not isinstance(text, str) or not isinstance(number, int | float):
        return False
    return _as_number(text) is not None or text.lower() in ("true", "false")


def _plain(value: object) -> None:
    if not isinstance(value, Null):
        raise TypeError(f"{shorten(printable(value))} has no JSON form")


def _position(index: object) -> object:
    if isinstance(index, int) and index < 0:
        raise TemplateFault(
            f"the position is {index}", "-1 often marks a hidden label; to count from the end, write [-n]"
        )
    return index


def _listing(function: Callable[..., Any]) -> Callable[..., object]:
    """A lazy filter's result would print as its memory address."""

    @wraps(function)
    def listed(*args: object, **kwargs: object) -> object:
        result = function(*args, **kwargs)
        return result if isinstance(result, str) else list(result)

    return listed


def _text(value: object, name: str) -> object:
    if isinstance(value, list | tuple | dict):
        hint = f"use `map('{name}')` for each element, `join` for one text, or `tojson`"
        raise TemplateFault(f"`{name}` takes text, not {shorten(value)}", hint)
    return printable(value)


class _Rewriter(NodeTransformer):
    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        self.generic_visit(node)
        if node.name in _TEXT_FILTERS and node.node is not None:
            node.node = nodes.Filter(node.node, "_text", [nodes.Const(node.name)], [], None, None, lineno=node.lineno)
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        if not isinstance(node.arg, nodes.Const | nodes.Neg | nodes.Slice):
            node.arg = nodes.Filter(node.arg, "_position", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if len(node.ops) != 1 or node.ops[0].op not in _COMPARISONS:
            return node
        arguments = [nodes.Const(node.ops[0].op), node.ops[0].expr]
        return nodes.Filter(node.expr, "_compare", arguments, [], None, None, lineno=node.lineno)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        node.nodes = [nodes.Filter(part, "_printable", [], [], None, None, lineno=node.lineno) for part in node.nodes]
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "_counted", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.node, nodes.List | nodes.Tuple | nodes.Dict):
            node.node = nodes.Filter(node.node, "_weighed", [], [], None, None, lineno=node.lineno)
        return node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Node:
        node.data = node.data.replace(_CARRIAGE_RETURN, "\r")
        return node

    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        if isinstance(node.value, str):
            node.value = node.value.replace(_CARRIAGE_RETURN, "\r")
        return node


def _environment() -> _Environment:
    # The optimizer would compute constant expressions while a template is compiled, outside of any row.
    environment = _Environment(undefined=Missing, keep_trailing_newline=True, finalize=printable, optimized=False)
    del environment.filters["random"]
    environment.globals = {name: environment.globals[name] for name in ("dict", "namespace")}
    environment.globals["range"] = limits.bounded_range
    environment.globals["zip"] = lambda *lists: [list(row) for row in zip(*lists, strict=True)]
    environment.filters.update(
        shuffle=_shuffle,
        pick=_pick,
        regex_replace=_regex_replace,
        int=_int,
        float=_float,
        tojson=to_json,
        _position=_position,
        _printable=printable,
    )
    environment.filters.update(rereading.FILTERS)
    environment.filters.update({name: _listing(environment.filters[name]) for name in _LAZY_FILTERS})
    environment.filters = {name: limits.guarded_filter(name, each) for name, each in environment.filters.items()}
    environment.filters.update(_counted=limits.counted, _weighed=limits.weighed, _compare=_compare, _text=_text)
    environment.tests["none"] = lambda value: value == None  # noqa: E711 (a Null equals None; a Missing raises)
    return environment


def to_json(value: object, indent: int | None = None) -> str:
    """Jinja's own escapes non-ASCII text and HTML characters, which a prompt should keep."""
    return json.dumps(value, indent=indent, ensure_ascii=False, default=_plain)


def parse(source: str) -> nodes.Template:
    tree = ENVIRONMENT.parse(source.replace("\r", _CARRIAGE_RETURN))
    _Rewriter().visit(tree)
    tree.set_environment(ENVIRONMENT)
    return tree


ENVIRONMENT = _environment()
