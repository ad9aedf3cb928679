"""Git trees as persistent values.

A tree is cut into pages, and an edited tree shares all but the edited pages with the old one. So a
thousand stale snapshots of a huge folder cost little, and two of them are compared page by page.
"""

import re
import stat
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter
from typing import TypeAlias

from coase.git.objects import Kind, Objects, object_id
from coase.records.files import EXECUTABLE, REGULAR

FOLDER = 0o040000
_PAGE_ENTRIES = 32
_RECORD = re.compile(rb"(([0-7]+) ([^\0]+)\0.{20})", re.DOTALL)
_record, _first, _data = map(attrgetter, ("record", "first", "data"))


@dataclass(slots=True, eq=False)
class Entry:
    """One name in a tree, with the bytes that git stores for it."""

    mode: int
    record: bytes
    loaded: "Tree | None" = None

    @classmethod
    def of(cls, name: bytes, mode: int, id: bytes, loaded: "Tree | None" = None) -> "Entry":
        return cls(mode, b"%o %b\0%b" % (mode, name, id), loaded)

    @property
    def id(self) -> bytes:
        return self.record[-20:]

    def subtree(self, objects: Objects) -> "Tree":
        if self.loaded is None:
            self.loaded = Tree.read(objects, self.id)
        return self.loaded


Changes: TypeAlias = Mapping[bytes, Entry | None]
"""New entries by key. None removes."""


class Page:
    """Neighbouring entries. A key is a name, with `/` after a folder's, which is how git sorts."""

    __slots__ = ("data", "entries", "first")

    def __init__(self, entries: dict[bytes, Entry]) -> None:
        self.entries = entries
        self.first = next(iter(entries))
        self.data = b"".join(map(_record, entries.values()))

    def replaced(self, key: bytes, entry: Entry | None) -> "list[Page]":
        """What this becomes: no page once it is empty, and several once it is too long."""
        entries = self.entries.copy()
        if entry is None:
            entries.pop(key, None)
            return [Page(entries)] if entries else []
        entries[key] = entry
        return [Page(entries)] if key in self.entries else _paginate(entries)


class Tree:
    """One folder's entries. Never changed once made."""

    __slots__ = ("id", "pages", "size")

    def __init__(self, pages: list[Page], id: bytes | None = None) -> None:
        self.pages = pages
        data = self.data()
        self.id = id or object_id(Kind.TREE, data)
        self.size = len(data)

    @classmethod
    def read(cls, objects: Objects, id: bytes) -> "Tree":
        entries = {}
        for record, digits, name in _RECORD.findall(objects.read(id)):
            mode = _plain_mode(int(digits, 8))
            entries[name + b"/" if mode == FOLDER else name] = Entry(mode, record)
        return cls(_paginate(entries), id)

    def data(self) -> bytes:
        return b"".join(map(_data, self.pages))

    def get(self, key: bytes) -> Entry | None:
        pages = self.pages
        after = bisect_right(pages, key, key=_first) if len(pages) > 1 else len(pages)
        return pages[after - 1].entries.get(key) if after else None

    def offset_of(self, key: bytes) -> int:
        """Where in the data the key's record starts, or would start. The tree is not empty."""
        number = bisect_right(self.pages, key, 1, key=_first) - 1
        entries = self.pages[number].entries
        earlier = islice(entries.values(), bisect_left(list(entries), key))
        return sum(map(len, chain(map(_data, self.pages[:number]), map(_record, earlier))))

    def items(self) -> Iterator[tuple[bytes, Entry]]:
        for page in self.pages:
            yield from page.entries.items()

    def replaced(self, changes: Changes) -> "Tree":
        pages = self.pages.copy()
        for key, entry in changes.items():
            if pages:
                number = bisect_right(pages, key, 1, key=_first) - 1
                pages[number : number + 1] = pages[number].replaced(key, entry)
            elif entry:
                pages = [Page({key: entry})]
        return Tree(pages)

    def differences(self, other: "Tree") -> Iterator[tuple[bytes, Entry | None, Entry | None]]:
        """Each key whose entry differs, with this tree's entry and the other's."""
        ours = _entries(set(self.pages).difference(other.pages))
        theirs = _entries(set(other.pages).difference(self.pages))
        for key, entry in ours.items():
            rival = theirs.pop(key, None)
            if not same(entry, rival):
                yield key, entry, rival
        for key, rival in theirs.items():
            yield key, None, rival


EMPTY = Tree([])


def same(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return one is other or (one.mode == other.mode and one.id == other.id)


def _plain_mode(mode: int) -> int:
    """Early versions of git stored other permission bits."""
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else REGULAR
    return stat.S_IFMT(mode)


def _paginate(entries: dict[bytes, Entry]) -> list[Page]:
    items = sorted(entries.items())
    size = _PAGE_ENTRIES if len(items) > 2 * _PAGE_ENTRIES else 2 * _PAGE_ENTRIES
    return [Page(dict(items[start : start + size])) for start in range(0, len(items), size)]


def _entries(pages: Iterable[Page]) -> dict[bytes, Entry]:
    entries: dict[bytes, Entry] = {}
    for page in pages:
        entries.update(page.entries)
    return entries
