"""Finds the names that a syntax node declares.

A name is found by following the usual fields down from the declaration, or else the dialect's
path for that type. In a path `a/b` steps down, `a|b` tries each in turn and `a+b` joins two names.
A step is a field, a type, `first`, `last`, or `*` for every named child.
"""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from tree_sitter import Node

from coase.syntax.merging.dialect import Dialect, MemberRole

T = TypeVar("T")

_DEFAULT_PATH = "alias|declarator|name|left|key"
_MAX_NAME_DEPTH = 12
_MAX_SCOPE_CHILDREN = 32
# Ruby imports by calling a method. Any other call is a statement, whose order matters.
_IMPORTING_CALL = re.compile(rb"(?:require|require_relative|gem)[ (]")
_REEXPORT = re.compile(rb"export\s+(?:type\s+)?[{*]")


def node_bytes(node: Node) -> bytes:
    return node.text or b""


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def lookup_by_type(table: Mapping[str, T], parent: Node | None, node: Node) -> T | None:
    return (parent and table.get(f"{parent.type}/{node.type}")) or table.get(node.type)


def declaration(dialect: Dialect, parent: Node, node: Node) -> tuple[MemberRole, Node]:
    """Returns a member's role, and the declaring node inside any wrappers."""
    while node.type in dialect.wrappers and not _REEXPORT.match(node_bytes(node)):
        if not (inner := _follow_step(node, "last")):
            break
        node = inner[0]
    role = lookup_by_type(dialect.roles, parent, node) or MemberRole.STATEMENT
    if node.type == "call" and not _IMPORTING_CALL.match(node_bytes(node)):
        role = MemberRole.STATEMENT
    return role, node


def names(dialect: Dialect, node: Node, depth: int = 0) -> list[bytes]:
    """Returns the names that a declaration defines. Names inside a group belong to its members."""
    if node.type in dialect.groups and holds_list(dialect, node):
        return []
    path = dialect.name_paths.get(node.type)
    if path and "+" in path:
        parts = (inner for part in path.split("+") for inner in _follow_path(node, part))
        return [b" ".join(name for part in parts for name in names(dialect, part, depth + 1))]
    found = _follow_path(node, path or _DEFAULT_PATH) if depth < _MAX_NAME_DEPTH else []
    if found or path:
        return [name for inner in found for name in names(dialect, inner, depth + 1)]
    if depth == 0 and node.named_child_count and node.type != "dotted_name":
        return []  # An anonymous declaration.
    return [node_bytes(node).strip(b"\"'")]


def holds_list(dialect: Dialect, node: Node) -> bool:
    """Whether a group holds a list: in Go, `const a = 1` does not and `const (...)` does."""
    return node.type in dialect.openers or any(child.type in "({" for child in node.children)


def scope(dialect: Dialect, node: Node) -> tuple[bytes, ...]:
    """Returns the names of the declarations around a node, innermost first."""
    # Skips wide nodes: a minified declaration of thousands of names would be reread for each.
    narrow = (each for each in self_and_ancestors(node) if each.child_count <= _MAX_SCOPE_CHILDREN)
    enclosing = (each for each in narrow if each.type in dialect.roles)
    return tuple(name for each in enclosing for name in names(dialect, each))


def self_and_ancestors(node: Node | None) -> Iterator[Node]:
    while node is not None:
        yield node
        node = node.parent


def _follow_path(node: Node, path: str) -> list[Node]:
    for choice in path.split("|"):
        found = [node]
        for step in choice.split("/"):
            found = [inner for each in found for inner in _follow_step(each, step)]
        if found:
            return found
    return []


def _follow_step(node: Node, step: str) -> list[Node]:
    if found := [child for child in node.children_by_field_name(step) if child.is_named]:
        return found
    if step in _DEFAULT_PATH.split("|"):
        return []
    children = [child for child in node.named_children if not is_comment(child)]
    ends = {"*": children, "first": children[:1], "last": children[-1:]}
    return ends.get(step, [child for child in children if child.type == step])
