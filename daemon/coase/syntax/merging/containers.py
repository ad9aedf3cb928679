"""A syntax tree seen as containers of members, each of which may hold containers in turn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from tree_sitter import Node

from coase.syntax.merging.dialect import Dialect, Role, Shape
from coase.syntax.merging.names import declaration, is_comment, is_open, look_up, scope, text

_BRACKETS = ("{", "(", "[")
_CLOSERS = ("}", ")", "]", "#endif", "enum_body_declarations")
_TERMINATORS = (";", ",", ":")
_SPACE = b" \t\r\n\f\\"
_PLACEHOLDER = "pass_statement"
_SET_NAME = re.compile(rb"^(?:__all__|requires|members|features)$|dependenc")


@dataclass(slots=True)
class Member:
    """A declaration or statement with the comments above it, or a comment on its own."""

    node: Node | None
    start: int
    end: int
    tail_end: int = 0
    """Where the comment that follows on the same line ends."""
    comma: bool = False
    gap: bytes = b""
    """The white space before it."""


@dataclass(frozen=True, slots=True)
class Container:
    """The inside of a node that holds a list: what lies between its brackets."""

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
        return self.shape in (Shape.LISTING, Shape.ARRAY)

    def inside(self, member: Member) -> list["Container"]:
        """The outermost containers in a member."""
        return list(_containers(self.dialect, self.source, self.node, member.node))


def container(dialect: Dialect, source: bytes, parent: Node | None, node: Node) -> Container | None:
    """None for a node that is no container, or is laid out in a way that we cannot rebuild."""
    shape = look_up(dialect.shapes, parent, node)
    if shape is None or (node.type in dialect.groups and not is_open(dialect, node)):
        return None
    if shape is Shape.ARRAY and not any(map(_SET_NAME.search, scope(dialect, node)[:2])):
        return None
    if parent is None:
        start, children, end = 0, node.children, len(source)
    else:
        start, children, end = _interior(dialect, source, parent, node)
    found = Container(dialect, source, node, shape, start, end)
    members = _members(found, children)
    if members is None:
        return None
    for member in members:
        member.gap = source[start : member.start]
        start = member.tail_end
    if any(gap.strip(_SPACE) for gap in (source[start:end], *(member.gap for member in members))):
        return None
    if [member.node and member.node.type for member in members] == [_PLACEHOLDER]:
        members = [] if members[0].tail_end - members[0].start == len("pass") else members
    return replace(found, members=members)


def _containers(
    dialect: Dialect, source: bytes, parent: Node, node: Node | None
) -> Iterator[Container]:
    pending = [(parent, node)] if node else []
    while pending:
        parent, node = pending.pop()
        children = node.named_children
        if found := container(dialect, source, parent, node):
            yield found
            children = [child for child in children if child.start_byte >= found.end]
        elif node.type in dialect.shapes:
            continue  # Nothing says which element of an ordered list is which.
        pending += [(node, child) for child in reversed(children) if child.child_count]


def _interior(
    dialect: Dialect, source: bytes, parent: Node, node: Node
) -> tuple[int, list[Node], int]:
    children = _own_children(source, node)
    kinds = [child.type for child in children]
    opener = next((kind for kind in kinds if kind in _BRACKETS), None)
    if node.type in dialect.openers and opener != "(":
        opener = dialect.openers[node.type]
    if opener in kinds:
        cut = kinds.index(opener) + 1
        start, children = children[cut - 1].end_byte, children[cut:]
    else:
        # Comments before a block's first statement are its siblings in the tree.
        before = [child for child in parent.children if child.end_byte <= node.start_byte]
        comments = [*takewhile(is_comment, reversed(before))]
        children = comments[::-1] + children
        start = before[-len(comments) - 1].end_byte if before[len(comments) :] else node.start_byte
    if children and is_comment(children[0]) and b"\n" not in source[start : children[0].start_byte]:
        start = _end(source, children.pop(0))
    for place, child in enumerate(children):
        if child.type in _CLOSERS or (child.type == ";" and node.type == "enum_class_body"):
            return start, children[:place], child.start_byte
    return start, children, _end(source, children[-1]) if children else start


def _members(outer: Container, children: list[Node]) -> list[Member] | None:
    source = outer.source
    members: list[Member] = []
    for node in (each for child in children for each in (child, *_strays(source, child))):
        last = members[-1] if members else None
        start, end = node.start_byte, _end(source, node)
        if node.type in ("\n", "line_continuation"):
            continue
        if not node.is_named:
            if not (last and _punctuate(outer, last, node)):
                return None
        elif last and last.node and is_comment(node) and b"\n" not in source[last.end : start]:
            last.tail_end = end
        else:
            is_note = is_comment(node) or node.type in outer.dialect.prefixes
            member = Member(None if is_note else node, start, end, end)
            if last and last.node is None and _leads(outer, last, member):
                member.start = members.pop().start
            members.append(member)
    return members


def _punctuate(outer: Container, member: Member, token: Node) -> bool:
    if member.node is None or member.tail_end != member.end:
        return False
    if outer.has_commas:
        member.comma = token.type == "," and token.start_byte == member.end
        member.tail_end = token.end_byte
        return member.comma
    member.end = member.tail_end = token.end_byte
    return token.type in _TERMINATORS


def _leads(outer: Container, note: Member, member: Member) -> bool:
    """Whether comments or attributes belong to the member after them."""
    is_attribute = outer.source.startswith((b"#[", b"@"), note.start)
    if not is_attribute and outer.source.count(b"\n", note.end, member.start) > 1:
        return False
    if note.start == 0 and member.node:  # A shebang or a licence stays above any new import.
        return declaration(outer.dialect, outer.node, member.node)[0] > Role.IMPORT
    return True


def _strays(source: bytes, node: Node) -> list[Node]:
    """The comments that the grammar of TOML leaves in a table, though they precede the next."""
    if node.type not in ("table", "table_array_element"):
        return []
    comments = takewhile(is_comment, reversed(node.children))
    return [*takewhile(lambda each: source[each.start_byte - 1] == ord("\n"), comments)][::-1]


def _own_children(source: bytes, node: Node) -> list[Node]:
    return node.children[: node.child_count - len(_strays(source, node))]


def _end(source: bytes, node: Node) -> int:
    """Where a node's text ends. Some grammars count the line's end as part of it."""
    if _strays(source, node):
        node = _own_children(source, node)[-1]
    return node.start_byte + len(text(node).rstrip())
