"""What a node declares.

A name is found by following the usual fields down from the declaration, or else the dialect's
path for that type. In a path `a/b` steps down, `a|b` tries each in turn and `a+b` joins two names.
A step is a field, a type, `first`, `last`, or `*` for every named child.
"""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from tree_sitter import Node

from coase.syntax.merging.dialect import Dialect, Role

T = TypeVar("T")

_USUAL_PATH = "alias|declarator|name|left|key"
_DEEPEST_NAME = 12
_WIDEST_SCOPE = 32
# Ruby imports by calling a method, and no other call commutes.
_IMPORTING_CALL = re.compile(rb"(?:require|require_relative|gem)[ (]")
_REEXPORT = re.compile(rb"export\s+(?:type\s+)?[{*]")


def text(node: Node) -> bytes:
    return node.text or b""


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def look_up(table: Mapping[str, T], parent: Node | None, node: Node) -> T | None:
    return (parent and table.get(f"{parent.type}/{node.type}")) or table.get(node.type)


def declaration(dialect: Dialect, parent: Node, node: Node) -> tuple[Role, Node]:
    """A member's role, and the node inside any wrappers that does the declaring."""
    while node.type in dialect.wrappers and not _REEXPORT.match(text(node)):
        if not (inner := _step(node, "last")):
            break
        node = inner[0]
    role = look_up(dialect.roles, parent, node) or Role.STATEMENT
    if node.type == "call" and not _IMPORTING_CALL.match(text(node)):
        role = Role.STATEMENT
    return role, node


def names(dialect: Dialect, node: Node, depth: int = 0) -> list[bytes]:
    """The names that a declaration gives. Those inside a group are its members' own."""
    if node.type in dialect.groups and is_open(dialect, node):
        return []
    path = dialect.name_paths.get(node.type)
    if path and "+" in path:
        parts = (inner for part in path.split("+") for inner in _follow(node, part))
        return [b" ".join(name for part in parts for name in names(dialect, part, depth + 1))]
    found = _follow(node, path or _USUAL_PATH) if depth < _DEEPEST_NAME else []
    if found or path:
        return [name for inner in found for name in names(dialect, inner, depth + 1)]
    if depth == 0 and node.named_child_count and node.type != "dotted_name":
        return []  # An anonymous declaration.
    return [text(node).strip(b"\"'")]


def is_open(dialect: Dialect, node: Node) -> bool:
    """Whether a group holds a list: in Go, `const a = 1` does not and `const (...)` does."""
    return node.type in dialect.openers or any(child.type in "({" for child in node.children)


def scope(dialect: Dialect, node: Node) -> tuple[bytes, ...]:
    """The names of the declarations around a node, innermost first."""
    # A minified declaration of thousands of names would be read again for each one of them.
    narrow = (each for each in ancestry(node) if each.child_count <= _WIDEST_SCOPE)
    around = (each for each in narrow if each.type in dialect.roles)
    return tuple(name for each in around for name in names(dialect, each))


def ancestry(node: Node | None) -> Iterator[Node]:
    while node is not None:
        yield node
        node = node.parent


def _follow(node: Node, path: str) -> list[Node]:
    for choice in path.split("|"):
        found = [node]
        for step in choice.split("/"):
            found = [inner for each in found for inner in _step(each, step)]
        if found:
            return found
    return []


def _step(node: Node, step: str) -> list[Node]:
    if found := [child for child in node.children_by_field_name(step) if child.is_named]:
        return found
    if step in _USUAL_PATH.split("|"):
        return []
    children = [child for child in node.named_children if not is_comment(child)]
    ends = {"*": children, "first": children[:1], "last": children[-1:]}
    return ends.get(step, [child for child in children if child.type == step])
