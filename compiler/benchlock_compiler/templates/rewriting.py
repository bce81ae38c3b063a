"""Putting checks into a parsed template, as filters that no spec names."""

from typing import cast

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from benchlock_compiler.templates.comparisons import COMPARISONS

CARRIAGE_RETURN = "\U0010fffd"  # stands in for it while Jinja, which would make it a newline, parses
_TEXT_FILTERS = ("capitalize", "lower", "regex_replace", "replace", "title", "trim", "upper")


def _through(node: nodes.Expr, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _if_a_field(node: nodes.Expr, name: str) -> nodes.Expr:
    """What is written out or computed in the template has the type that its author chose."""
    is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
    return (
        _through(node, name) if isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem) and not is_slice else node
    )


class Rewriter(NodeTransformer):
    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        self.generic_visit(node)
        if node.name in _TEXT_FILTERS and node.node is not None:
            node.node = _through(node.node, "_text", nodes.Const(node.name))
        elif node.name == "join" and node.node is not None:
            node.node = _if_a_field(node.node, "_elements")
            if len(node.args) < 2 and all(keyword.key != "attribute" for keyword in node.kwargs):
                node.node = _through(node.node, "_each_as_words")
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        if not isinstance(node.arg, nodes.Const | nodes.Neg | nodes.Slice):
            node.arg = _through(node.arg, "_position")
        return node

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        method, key = node.node, next(iter(node.args), None)
        if isinstance(method, nodes.Getattr) and method.attr == "get" and isinstance(key, nodes.Const):
            method.node = _through(method.node, "_in_this_case", key)
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if len(node.ops) != 1 or node.ops[0].op not in COMPARISONS:
            return node
        return _through(node.expr, "_compare", nodes.Const(node.ops[0].op), node.ops[0].expr)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        node.nodes = [_through(part, "_printable") for part in node.nodes]
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _through(_if_a_field(cast(nodes.Expr, node.iter), "_elements"), "_counted")
        node.test = node.test and _if_a_field(cast(nodes.Expr, node.test), "_condition")
        return node

    def visit_If(self, node: nodes.If | nodes.CondExpr) -> nodes.Node:
        self.generic_visit(node)
        node.test = _if_a_field(cast(nodes.Expr, node.test), "_condition")
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:
        return self.visit_If(node)

    def visit_Not(self, node: nodes.Not) -> nodes.Node:
        self.generic_visit(node)
        node.node = _if_a_field(node.node, "_condition")
        return node

    def visit_And(self, node: nodes.And) -> nodes.Node:
        self.generic_visit(node)
        node.left, node.right = _if_a_field(node.left, "_condition"), _if_a_field(node.right, "_condition")
        return node

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.node, nodes.List | nodes.Tuple | nodes.Dict):
            node.node = _through(node.node, "_weighed")
        return node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Node:
        node.data = node.data.replace(CARRIAGE_RETURN, "\r")
        return node

    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        if isinstance(node.value, str):
            node.value = node.value.replace(CARRIAGE_RETURN, "\r")
        return node
