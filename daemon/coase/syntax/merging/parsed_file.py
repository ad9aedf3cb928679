"""One version of a file being merged, parsed on demand for the checks on a merge."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from tree_sitter import Node

from coase.syntax.errors import REAL_PARSERS, real_parser_accepts
from coase.syntax.languages import Language
from coase.syntax.lazy import lazy
from coase.syntax.merging.containers import Container, read_container
from coase.syntax.merging.dialect import DIALECTS, Dialect, MemberRole
from coase.syntax.merging.entries import MemberEntry, entries
from coase.syntax.merging.names import is_comment, node_bytes, scope, self_and_ancestors

Scope: TypeAlias = tuple[bytes, ...]
ScopedName: TypeAlias = tuple[Scope, bytes]

_MAX_DEPTH = 48
_ENUM = re.compile(rb"Enum|Flag")


@dataclass(frozen=True)
class ParsedFile:
    path: str
    language: Language
    source: bytes

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.language.name]

    @lazy
    def root(self) -> Node:
        return self.language.parse(self.source).root_node

    @lazy
    def top(self) -> Container | None:
        node = self.root
        if self.language.name == "json":
            values = [child for child in node.children if not is_comment(child)]
            return read_container(self.dialect, self.source, node, values[0]) if values else None
        return read_container(self.dialect, self.source, None, node)

    @lazy
    def is_valid(self) -> bool:
        """Whether the file parses.

        Python and TOML use real parsers: the grammars accept an empty block and a repeated table.
        """
        if self.language.name in REAL_PARSERS:
            return real_parser_accepts(self.language.name, self.source.decode())
        return not self.root.has_error

    @lazy
    def comments(self) -> Counter[bytes]:
        """The count of each comment line."""
        lines: Counter[bytes] = Counter()
        pending = [self.root]
        while pending:
            node = pending.pop()
            if is_comment(node):
                lines.update(line.strip() for line in node_bytes(node).splitlines())
            else:
                pending += node.named_children
        return lines

    @lazy
    def names(self) -> set[ScopedName]:
        return {(enclosing, name) for enclosing, names in self._definitions for name in names}

    @lazy
    def duplicates(self) -> Counter[ScopedName]:
        """The number of extra definitions of each name within a single container."""
        found: Counter[ScopedName] = Counter()
        for enclosing, names in self._definitions:
            found.update({(enclosing, name): n - 1 for name, n in names.items() if n > 1})
        return found

    def containers_around(self, start: int, end: int) -> Iterator[Container]:
        """Yields the containers that span this byte range."""
        for node in self_and_ancestors(self.root.descendant_for_byte_range(start, end)):
            if found := read_container(self.dialect, self.source, node.parent, node):
                yield found

    @lazy
    def _definitions(self) -> list[tuple[Scope, Counter[bytes]]]:
        found = []
        pending: list[tuple[Node | None, Node, int]] = [(None, self.root, 0)]
        while pending:
            parent, node, depth = pending.pop()
            inner = read_container(self.dialect, self.source, parent, node)
            if inner and (names := count_definitions(inner)):
                found.append((scope(self.dialect, node), names))
            if depth < _MAX_DEPTH:
                children = (child for child in node.named_children if child.named_child_count)
                pending += [(node, child, depth + 1) for child in children]
        return found


class Versions(NamedTuple):
    base: ParsedFile
    ours: ParsedFile
    theirs: ParsedFile


def count_definitions(outer: Container, depth: int = 0) -> Counter[bytes]:
    """Counts the names that a container's members define and, in an enum, their values."""
    found: Counter[bytes] = Counter()
    is_enum = _is_enum(outer.node)
    for entry in entries(outer):
        found.update(name for name in entry.names if name != b"_")
        if is_enum and entry.names and (value := _constant_value(entry)):
            found[b"= " + value] += 1
        if (entry.role is MemberRole.IMPORT or not entry.names) and depth < _MAX_DEPTH:
            for group in entry.groups:
                found.update(count_definitions(group, depth + 1))
    return found


def _constant_value(entry: MemberEntry) -> bytes:
    """Returns the member's assigned value, or nothing if it is a call such as `auto()`."""
    declared = node_bytes(entry.member.node) if entry.member.node else b""
    return b"" if b"(" in declared else declared.partition(b"=")[2].strip(b" ;")


def _is_enum(node: Node) -> bool:
    bases = node.parent and node.parent.child_by_field_name("superclasses")
    return "enum" in node.type or bool(bases and _ENUM.search(node_bytes(bases)))
