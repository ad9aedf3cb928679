"""Immutable git trees that share their unchanged parts.

A tree is split into pages, and an edited tree shares all but the edited pages with the old one. So
a thousand stale snapshots of a huge folder take little memory, and comparing two of them skips the
pages that they share.
"""

import re
import stat
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter
from typing import TypeAlias

from coase.git.objects import ObjectKind, ObjectStore, object_id
from coase.records.files import EXECUTABLE, REGULAR

FOLDER = 0o040000
_PAGE_ENTRIES = 32
_RECORD = re.compile(rb"(([0-7]+) ([^\0]+)\0.{20})", re.DOTALL)
_record, _first, _data = map(attrgetter, ("record", "first", "data"))


@dataclass(slots=True, eq=False)
class TreeEntry:
    """One name in a tree, with the bytes that git stores for it."""

    mode: int
    record: bytes
    loaded: "Tree | None" = None

    @classmethod
    def of(cls, name: bytes, mode: int, id: bytes, loaded: "Tree | None" = None) -> "TreeEntry":
        return cls(mode, b"%o %b\0%b" % (mode, name, id), loaded)

    @property
    def id(self) -> bytes:
        return self.record[-20:]

    def subtree(self, objects: ObjectStore) -> "Tree":
        if self.loaded is None:
            self.loaded = Tree.read(objects, self.id)
        return self.loaded


TreeChanges: TypeAlias = Mapping[bytes, TreeEntry | None]
"""New entries by key. None removes the entry."""


class TreePage:
    """Consecutive entries of a tree, by key. A key is the name, followed by `/` for a folder, which
    is how git sorts them.
    """

    __slots__ = ("data", "entries", "first")

    def __init__(self, entries: dict[bytes, TreeEntry]) -> None:
        self.entries = entries
        self.first = next(iter(entries))
        self.data = b"".join(map(_record, entries.values()))

    def replaced(self, key: bytes, entry: TreeEntry | None) -> "list[TreePage]":
        """The pages after setting or removing one entry: none if empty, several if too long."""
        entries = self.entries.copy()
        if entry is None:
            entries.pop(key, None)
            return [TreePage(entries)] if entries else []
        entries[key] = entry
        return [TreePage(entries)] if key in self.entries else _paginate(entries)


class Tree:
    """One folder's entries. Immutable."""

    __slots__ = ("id", "pages", "size")

    def __init__(self, pages: list[TreePage], id: bytes | None = None) -> None:
        self.pages = pages
        data = self.data()
        self.id = id or object_id(ObjectKind.TREE, data)
        self.size = len(data)

    @classmethod
    def read(cls, objects: ObjectStore, id: bytes) -> "Tree":
        entries = {}
        for record, digits, name in _RECORD.findall(objects.read(id)):
            mode = _normalize_mode(int(digits, 8))
            entries[name + b"/" if mode == FOLDER else name] = TreeEntry(mode, record)
        return cls(_paginate(entries), id)

    def data(self) -> bytes:
        return b"".join(map(_data, self.pages))

    def get(self, key: bytes) -> TreeEntry | None:
        pages = self.pages
        return pages[_page_index(pages, key)].entries.get(key) if pages else None

    def offset_of(self, key: bytes) -> int:
        """The offset where the key's record starts, or would start. The tree must not be empty."""
        number = _page_index(self.pages, key)
        entries = self.pages[number].entries
        earlier = islice(entries.values(), bisect_left(list(entries), key))
        return sum(map(len, chain(map(_data, self.pages[:number]), map(_record, earlier))))

    def items(self) -> Iterator[tuple[bytes, TreeEntry]]:
        for page in self.pages:
            yield from page.entries.items()

    def replaced(self, changes: TreeChanges) -> "Tree":
        pages = self.pages.copy()
        for key, entry in changes.items():
            if pages:
                number = _page_index(pages, key)
                pages[number : number + 1] = pages[number].replaced(key, entry)
            elif entry:
                pages = [TreePage({key: entry})]
        return Tree(pages)

    def differences(
        self, other: "Tree"
    ) -> Iterator[tuple[bytes, TreeEntry | None, TreeEntry | None]]:
        """Each key whose entry differs, with this tree's entry and the other's."""
        ours = _entries(set(self.pages).difference(other.pages))
        theirs = _entries(set(other.pages).difference(self.pages))
        for key, entry in ours.items():
            other_entry = theirs.pop(key, None)
            if not same_entry(entry, other_entry):
                yield key, entry, other_entry
        for key, other_entry in theirs.items():
            yield key, None, other_entry


EMPTY = Tree([])


def same_entry(one: TreeEntry | None, other: TreeEntry | None) -> bool:
    if one is None or other is None:
        return one is other
    return one is other or (one.mode == other.mode and one.id == other.id)


def _normalize_mode(mode: int) -> int:
    """Drop the extra permission bits that early versions of git stored."""
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else REGULAR
    return stat.S_IFMT(mode)


def _page_index(pages: list[TreePage], key: bytes) -> int:
    """The index of the page that holds the key, or that would hold it."""
    return bisect_right(pages, key, 1, key=_first) - 1


def _paginate(entries: dict[bytes, TreeEntry]) -> list[TreePage]:
    items = sorted(entries.items())
    size = _PAGE_ENTRIES if len(items) > 2 * _PAGE_ENTRIES else 2 * _PAGE_ENTRIES
    return [TreePage(dict(items[start : start + size])) for start in range(0, len(items), size)]


def _entries(pages: Iterable[TreePage]) -> dict[bytes, TreeEntry]:
    entries: dict[bytes, TreeEntry] = {}
    for page in pages:
        entries.update(page.entries)
    return entries
