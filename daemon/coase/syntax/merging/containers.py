"""Reads a syntax tree as nested containers (bodies, lists, tables) and their members."""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile

from tree_sitter import Node

from coase.syntax.merging import names
from coase.syntax.merging.dialect import Dialect, MemberRole, Shape

_BRACKETS = ("{", "(", "[")
_CLOSERS = ("}", ")", "]", "#endif", "enum_body_declarations")
_TERMINATORS = (";", ",", ":")
_WHITESPACE = b" \t\r\n\f\\"
_PASS = "pass_statement"
# The names of arrays whose order does not matter.
_SET_NAME = re.compile(rb"^(?:__all__|requires|members|features)$|dependenc")


@dataclass(slots=True)
class Member:
    """A declaration or statement with the comments above it, or a comment on its own."""

    node: Node | None
    start: int
    end: int
    trailing_end: int = 0
    """The offset at which the member's trailing comment ends."""
    comma: bool = False
    gap: bytes = b""
    """The white space before the member."""


@dataclass(frozen=True, slots=True)
class Container:
    """The contents of a node that holds a list of members, without the node's brackets."""

    dialect: Dialect
    source: bytes
    node: Node
    shape: Shape
    start: int
    end: int
    members: list[Member] = field(default_factory=list)

    @property
    def text(self) -> bytes:
        return self.source[self.start : self.end]

    @property
    def last_gap(self) -> bytes:
        return self.text[len(self.text.rstrip()) :]

    @property
    def has_commas(self) -> bool:
        return self.shape in (Shape.COMMA_LIST, Shape.ARRAY)

    def containers_in(self, member: Member) -> list["Container"]:
        """Returns the outermost containers in a member."""
        found = []
        pending = [(self.node, member.node)] if member.node else []
        while pending:
            parent, node = pending.pop()
            children = node.named_children
            if inner := read_container(self.dialect, self.source, parent, node):
                found.append(inner)
                children = [child for child in children if child.start_byte >= inner.end]
            elif node.type in self.dialect.shapes:
                continue  # The elements of an ordered list cannot be matched across versions.
            pending += [(node, child) for child in reversed(children) if child.child_count]
        return found


def read_container(
    dialect: Dialect, source: bytes, parent: Node | None, node: Node
) -> Container | None:
    """Returns None if the node is not a container, or has a layout that cannot be rebuilt."""
    shape = names.lookup_by_type(dialect.shapes, parent, node)
    if shape is None or (node.type in dialect.groups and not names.holds_list(dialect, node)):
        return None
    if shape is Shape.ARRAY and not any(map(_SET_NAME.search, names.scope(dialect, node)[:2])):
        return None
    if parent is None:
        start, children, end = 0, node.children, len(source)
    else:
        start, children, end = _interior(dialect, source, parent, node)
    found = Container(dialect, source, node, shape, start, end)
    members = _read_members(found, children)
    if members is None:
        return None
    for member in members:
        member.gap = source[start : member.start]
        start = member.trailing_end
    gaps = (source[start:end], *(member.gap for member in members))
    if any(gap.strip(_WHITESPACE) for gap in gaps):
        return None
    if [member.node and member.node.type for member in members] == [_PASS]:
        members = [] if members[0].trailing_end - members[0].start == len("pass") else members
    return replace(found, members=members)


def _interior(
    dialect: Dialect, source: bytes, parent: Node, node: Node
) -> tuple[int, list[Node], int]:
    """Returns the start offset, child nodes and end offset of a container's contents."""
    children = _own_children(source, node)
    kinds = [child.type for child in children]
    opener = next((kind for kind in kinds if kind in _BRACKETS), None)
    if node.type in dialect.openers and opener != "(":
        opener = dialect.openers[node.type]
    if opener in kinds:
        first_inside = kinds.index(opener) + 1
        start, children = children[first_inside - 1].end_byte, children[first_inside:]
    else:
        # Comments before a block's first statement are its siblings in the tree.
        before = [child for child in parent.children if child.end_byte <= node.start_byte]
        comments = [*takewhile(names.is_comment, reversed(before))]
        children = comments[::-1] + children
        start = before[-len(comments) - 1].end_byte if before[len(comments) :] else node.start_byte
    has_comment = children and names.is_comment(children[0])
    if has_comment and b"\n" not in source[start : children[0].start_byte]:
        start = _text_end(source, children.pop(0))
    for index, child in enumerate(children):
        if child.type in _CLOSERS or (child.type == ";" and node.type == "enum_class_body"):
            return start, children[:index], child.start_byte
    return start, children, _text_end(source, children[-1]) if children else start


def _read_members(outer: Container, children: list[Node]) -> list[Member] | None:
    """Groups child nodes into members. Returns None on unexpected punctuation."""
    source = outer.source
    members: list[Member] = []
    nodes = (each for child in children for each in (child, *_misplaced_comments(source, child)))
    for node in nodes:
        last = members[-1] if members else None
        start, end = node.start_byte, _text_end(source, node)
        if node.type in ("\n", "line_continuation"):
            continue
        if not node.is_named:
            if not (last and _attach_punctuation(outer, last, node)):
                return None
        elif (
            last and last.node and names.is_comment(node) and b"\n" not in source[last.end : start]
        ):
            last.trailing_end = end
        else:
            is_prefix = names.is_comment(node) or node.type in outer.dialect.prefixes
            member = Member(None if is_prefix else node, start, end, end)
            if last and last.node is None and _attaches_to_next(outer, last, member):
                member.start = members.pop().start
            members.append(member)
    return members


def _attach_punctuation(outer: Container, member: Member, token: Node) -> bool:
    """Adds a comma or terminator to the member before it. Returns False if it does not fit."""
    if member.node is None or member.trailing_end != member.end:
        return False
    if outer.has_commas:
        member.comma = token.type == "," and token.start_byte == member.end
        member.trailing_end = token.end_byte
        return member.comma
    member.end = member.trailing_end = token.end_byte
    return token.type in _TERMINATORS


def _attaches_to_next(outer: Container, prefix: Member, member: Member) -> bool:
    """Whether comments or attributes belong to the member after them."""
    is_attribute = outer.source.startswith((b"#[", b"@"), prefix.start)
    if not is_attribute and outer.source.count(b"\n", prefix.end, member.start) > 1:
        return False
    if prefix.start == 0 and member.node:  # A shebang or a licence stays above any new import.
        return names.declaration(outer.dialect, outer.node, member.node)[0] > MemberRole.IMPORT
    return True


def _misplaced_comments(source: bytes, node: Node) -> list[Node]:
    """Returns comments that the TOML grammar puts in a table although they precede the next one."""
    if node.type not in ("table", "table_array_element"):
        return []
    comments = takewhile(names.is_comment, reversed(node.children))
    return [*takewhile(lambda each: source[each.start_byte - 1] == ord("\n"), comments)][::-1]


def _own_children(source: bytes, node: Node) -> list[Node]:
    return node.children[: node.child_count - len(_misplaced_comments(source, node))]


def _text_end(source: bytes, node: Node) -> int:
    """Returns where a node's text ends, without the newline that some grammars include."""
    if _misplaced_comments(source, node):
        node = _own_children(source, node)[-1]
    return node.start_byte + len(names.node_bytes(node).rstrip())
