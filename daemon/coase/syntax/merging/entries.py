"""Describes a member for comparison across versions: its names, and whether its order matters."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from coase.syntax.lazy import lazy
from coase.syntax.merging.containers import Container, Member
from coase.syntax.merging.dialect import MemberRole, Shape
from coase.syntax.merging.names import declaration, names, node_bytes, scope

HOLE = b"\0"
"""The placeholder for a nested container in a member's skeleton."""

_SIDE_EFFECT = re.compile(
    rb"(?<!function)(?<!require)(?<!async)(?<=[\w)\]])\(|\b(?:new|await)\b|[-+:]=|\+\+|--"
)
_FUNCTION_VALUE = re.compile(
    rb"[^=]*=\s*(?:async\s*)?(?:function\b|class\b|(?:\(.*?\)|\w++)[^=()]*=>)"
)
_LOCAL_TARGET = re.compile(rb"(?:(?:module\.)?exports\.)?[^.\[]+")
_PACKAGE_NAME = re.compile(rb"[^\s<>=!~;\[@]*")
_PUNCTUATION = re.compile(rb"[\s(){};\0]+")


@dataclass(frozen=True, eq=False)
class MemberEntry:
    """A member as it appears in one version of the file."""

    outer: Container
    member: Member
    index: int

    @lazy
    def text(self) -> bytes:
        return self.outer.source[self.member.start : self.member.end]

    @property
    def trailer(self) -> bytes:
        """The comment after the member on the same line, with the space before it."""
        return self.outer.source[self.member.end + self.member.comma : self.member.trailing_end]

    @lazy
    def containers(self) -> list[Container]:
        return self.outer.containers_in(self.member)

    @lazy
    def skeleton(self) -> bytes:
        """The member's text, with each nested container replaced by `HOLE`."""
        edges = [edge for inner in self.containers for edge in (inner.start, inner.end)]
        edges = [self.member.start, *edges, self.member.end]
        spans = zip(edges[::2], edges[1::2], strict=True)
        return HOLE.join(self.outer.source[start:end] for start, end in spans)

    @lazy
    def declaration(self) -> tuple[MemberRole, Node | None]:
        node = self.member.node
        if node is None:
            return MemberRole.STATEMENT, None
        if self.outer.shape is Shape.ARRAY:
            return MemberRole.DEFINITION if node.type == "string" else MemberRole.STATEMENT, node
        return declaration(self.outer.dialect, self.outer.node, node)

    @property
    def role(self) -> MemberRole:
        return self.declaration[0]

    @lazy
    def names(self) -> list[bytes]:
        role, node = self.declaration
        if node is None or role is MemberRole.STATEMENT:
            return []
        if self.outer.shape is not Shape.ARRAY:
            return names(self.outer.dialect, node)
        name = node_bytes(node).strip(b"\"'")
        if b"__all__" in scope(self.outer.dialect, self.outer.node):
            return [name]
        return [re.sub(rb"[-_.]+", b"-", _PACKAGE_NAME.findall(name)[0].lower())]

    @property
    def groups(self) -> list[Container]:
        """The containers whose members' names count as this member's own."""
        kinds = self.outer.dialect.groups
        if self.role is MemberRole.STATEMENT:
            return []
        return [inner for inner in self.containers if inner.node.type in kinds]

    @lazy
    def reorderable(self) -> bool:
        """Whether the member means the same before or after a member that the other side added."""
        if self.role is MemberRole.VARIABLE and not self._has_no_side_effects():
            return False
        if self.names or self.role is MemberRole.STATEMENT:
            return bool(self.names)
        return any(entry.reorderable for inner in self.groups for entry in entries(inner))

    def identities(self) -> Iterator[Hashable]:
        """Yields keys that match this member in another version, from loosest to strictest."""
        is_import = self.role <= MemberRole.IMPORT and self.outer.shape is not Shape.COMMA_LIST
        if self.reorderable and is_import:
            yield "import", _PUNCTUATION.sub(b" ", self._code_skeleton).strip()
        elif self.reorderable and self.names:
            yield "name", *self.names
        if self.containers:
            yield "head", self._code_skeleton.partition(HOLE)[0]
        elif b"\n" in self._code_skeleton:
            yield "head", self._code_skeleton.partition(b"\n")[0]
        yield "text", self.text, self.trailer

    @property
    def _code_skeleton(self) -> bytes:
        node = self.member.node
        return self.skeleton[node.start_byte - self.member.start :] if node else self.skeleton

    def _has_no_side_effects(self) -> bool:
        """Whether a variable is declared without running code that another could depend on."""
        if self.outer.shape is Shape.BLOCK:
            return False
        if self.outer.node.parent or self.outer.node.type in ("document", "translation_unit"):
            return True
        code = self._code_skeleton
        if _FUNCTION_VALUE.match(code):
            return not _SIDE_EFFECT.search(code.partition(HOLE)[2])
        return all(map(_LOCAL_TARGET.fullmatch, self.names)) and not _SIDE_EFFECT.search(code)


def entries(outer: Container) -> list[MemberEntry]:
    return [MemberEntry(outer, member, index) for index, member in enumerate(outer.members)]
