"""Members as the merge compares them: what each is called, and whether its place matters."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from coase.syntax.merging.containers import Container, Member
from coase.syntax.merging.dialect import Role, Shape
from coase.syntax.merging.lazy import lazy
from coase.syntax.merging.names import declaration, names, scope, text

HOLE = b"\0"
"""Stands for a container in its member's frame."""

_CALL = re.compile(
    rb"(?<!function)(?<!require)(?<!async)(?<=[\w)\]])\(|\b(?:new|await)\b|[-+:]=|\+\+|--"
)
_FUNCTION_VALUE = re.compile(
    rb"[^=]*=\s*(?:async\s*)?(?:function\b|class\b|(?:\(.*?\)|\w++)[^=()]*=>)"
)
_OWN_NAME = re.compile(rb"(?:(?:module\.)?exports\.)?[^.\[]+")
_PACKAGE = re.compile(rb"[^\s<>=!~;\[@]*")
_PUNCTUATION = re.compile(rb"[\s(){};\0]+")


@dataclass(frozen=True, eq=False)
class Entry:
    """One version of a member."""

    outer: Container
    member: Member
    index: int

    @lazy
    def text(self) -> bytes:
        return self.outer.source[self.member.start : self.member.end]

    @property
    def tail(self) -> bytes:
        return self.outer.source[self.member.end + self.member.comma : self.member.tail_end]

    @lazy
    def containers(self) -> list[Container]:
        return self.outer.inside(self.member)

    @lazy
    def frame(self) -> bytes:
        """Its text, with a hole for each container."""
        edges = [edge for inner in self.containers for edge in (inner.start, inner.end)]
        edges = [self.member.start, *edges, self.member.end]
        spans = zip(edges[::2], edges[1::2], strict=True)
        return HOLE.join(self.outer.source[start:end] for start, end in spans)

    @lazy
    def declaration(self) -> tuple[Role, Node | None]:
        node = self.member.node
        if node is None:
            return Role.STATEMENT, None
        if self.outer.shape is Shape.ARRAY:
            return Role.DEFINITION if node.type == "string" else Role.STATEMENT, node
        return declaration(self.outer.dialect, self.outer.node, node)

    @property
    def role(self) -> Role:
        return self.declaration[0]

    @lazy
    def names(self) -> list[bytes]:
        role, node = self.declaration
        if node is None or role is Role.STATEMENT:
            return []
        if self.outer.shape is not Shape.ARRAY:
            return names(self.outer.dialect, node)
        name = text(node).strip(b"\"'")
        if b"__all__" in scope(self.outer.dialect, self.outer.node):
            return [name]
        return [re.sub(rb"[-_.]+", b"-", _PACKAGE.findall(name)[0].lower())]

    @property
    def groups(self) -> list[Container]:
        """The containers whose members' names count as this member's own."""
        kinds = self.outer.dialect.groups
        if self.role is Role.STATEMENT:
            return []
        return [inner for inner in self.containers if inner.node.type in kinds]

    @lazy
    def commutes(self) -> bool:
        """Whether it means the same before or after a neighbour that it does not know of."""
        if self.role is Role.VARIABLE and not self._is_inert():
            return False
        if self.names or self.role is Role.STATEMENT:
            return bool(self.names)
        return any(entry.commutes for inner in self.groups for entry in entries(inner))

    def identities(self) -> Iterator[Hashable]:
        """Ways to find this member in another version, the most forgiving first."""
        if self.commutes and self.role <= Role.IMPORT and self.outer.shape is not Shape.LISTING:
            yield "import", _PUNCTUATION.sub(b" ", self._bare_frame).strip()
        elif self.commutes and self.names:
            yield "name", *self.names
        if self.containers:
            yield "head", self._bare_frame.partition(HOLE)[0]
        elif b"\n" in self._bare_frame:
            yield "head", self._bare_frame.partition(b"\n")[0]
        yield "text", self.text, self.tail

    @property
    def _bare_frame(self) -> bytes:
        node = self.member.node
        return self.frame[node.start_byte - self.member.start :] if node else self.frame

    def _is_inert(self) -> bool:
        """Whether a variable is declared without running code that another could depend on."""
        if self.outer.shape is Shape.BLOCK:
            return False
        if self.outer.node.parent or self.outer.node.type in ("document", "translation_unit"):
            return True
        if _FUNCTION_VALUE.match(self._bare_frame):
            return not _CALL.search(self._bare_frame.partition(HOLE)[2])
        return all(map(_OWN_NAME.fullmatch, self.names)) and not _CALL.search(self._bare_frame)


def entries(outer: Container) -> list[Entry]:
    return [Entry(outer, member, index) for index, member in enumerate(outer.members)]
