"""Which fields a template reads, found without running it."""

from collections.abc import Iterator

from jinja2 import meta, nodes

# A field's name, then the keys that lead into it: `question.text` is ("question", "text").
FieldPath = tuple[str, ...]


def paths_read(tree: nodes.Template) -> frozenset[FieldPath]:
    # A column may be named like one of Jinja's globals, which `meta` leaves out.
    names = meta.find_undeclared_variables(tree) | set(tree.environment.globals if tree.environment else ())
    return frozenset(path for path in _paths(tree) if path[0] in names)


def _paths(node: nodes.Node) -> Iterator[FieldPath]:
    if path := _path(node):
        yield path
        return
    children = list(node.iter_child_nodes())
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        children[0] = node.node.node  # the last name is a method, not a field
    for child in children:
        yield from _paths(child)


def _path(node: nodes.Node) -> FieldPath | None:
    if isinstance(node, nodes.Name):
        return (node.name,) if node.ctx == "load" else None
    if isinstance(node, nodes.Getattr):
        key = node.attr
    elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
        key = node.arg.value
    else:
        return None
    parent = _path(node.node)
    return (*parent, key) if parent else None
