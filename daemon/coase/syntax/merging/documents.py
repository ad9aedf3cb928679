"""One version of a file, and what the checks on a merge ask of it."""

import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from tree_sitter import Node

from coase.syntax.languages import Language
from coase.syntax.merging.containers import Container, container
from coase.syntax.merging.dialect import Dialect, Role
from coase.syntax.merging.entries import Entry, entries
from coase.syntax.merging.lazy import lazy
from coase.syntax.merging.names import ancestry, is_comment, scope, text
from coase.syntax.merging.tables import DIALECTS

Scope: TypeAlias = tuple[bytes, ...]
ScopedName: TypeAlias = tuple[Scope, bytes]

_DEEPEST = 48
_ENUM = re.compile(rb"Enum|Flag")
_MODULE = "<merge>"
# The compiler's remarks on a user's code are not ours to print, and `catch_warnings` is not safe
# in threads.
warnings.filterwarnings("ignore", module=_MODULE)


@dataclass(frozen=True)
class Document:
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
            return container(self.dialect, self.source, node, values[0]) if values else None
        return container(self.dialect, self.source, None, node)

    @lazy
    def is_valid(self) -> bool:
        """The grammars let through an empty block and a repeated table. Real parsers do not."""
        try:
            if self.language.name == "python":
                compile(self.source.decode(), _MODULE, "exec", dont_inherit=True)
            elif self.language.name == "toml":
                tomllib.loads(self.source.decode())
            else:
                return not self.root.has_error
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
        return True

    @lazy
    def comments(self) -> Counter[bytes]:
        """Each line of each comment."""
        lines: Counter[bytes] = Counter()
        pending = [self.root]
        while pending:
            node = pending.pop()
            if is_comment(node):
                lines.update(line.strip() for line in text(node).splitlines())
            else:
                pending += node.named_children
        return lines

    @lazy
    def names(self) -> set[ScopedName]:
        return {(around, name) for around, names in self._definitions for name in names}

    @lazy
    def repeats(self) -> Counter[ScopedName]:
        """How often each name is defined again in a container that already has it."""
        found: Counter[ScopedName] = Counter()
        for around, names in self._definitions:
            found.update({(around, name): n - 1 for name, n in names.items() if n > 1})
        return found

    def around(self, start: int, end: int) -> Iterator[Container]:
        """The containers that span these bytes."""
        for node in ancestry(self.root.descendant_for_byte_range(start, end)):
            if found := container(self.dialect, self.source, node.parent, node):
                yield found

    @lazy
    def _definitions(self) -> list[tuple[Scope, Counter[bytes]]]:
        found = []
        pending: list[tuple[Node | None, Node, int]] = [(None, self.root, 0)]
        while pending:
            parent, node, depth = pending.pop()
            inner = container(self.dialect, self.source, parent, node)
            if inner and (names := defined(inner)):
                found.append((scope(self.dialect, node), names))
            if depth < _DEEPEST:
                children = (child for child in node.named_children if child.named_child_count)
                pending += [(node, child, depth + 1) for child in children]
        return found


def defined(outer: Container, depth: int = 0) -> Counter[bytes]:
    """The names that a container's members take, and in an enum their values too."""
    found: Counter[bytes] = Counter()
    is_enum = _is_enum(outer.node)
    for entry in entries(outer):
        found.update(name for name in entry.names if name != b"_")
        if is_enum and entry.names and (value := _constant(entry)):
            found[b"= " + value] += 1
        if (entry.role is Role.IMPORT or not entry.names) and depth < _DEEPEST:
            for group in entry.groups:
                found.update(defined(group, depth + 1))
    return found


def _constant(entry: Entry) -> bytes:
    """What the member is set to, unless that is a call such as `auto()`."""
    declared = text(entry.member.node) if entry.member.node else b""
    return b"" if b"(" in declared else declared.partition(b"=")[2].strip(b" ;")


def _is_enum(node: Node) -> bool:
    bases = node.parent and node.parent.child_by_field_name("superclasses")
    return "enum" in node.type or bool(bases and _ENUM.search(text(bases)))
