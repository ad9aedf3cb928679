"""Indexes a run's landed changes, in memory that does not grow with their number.

Older landings move to a temporary SQLite database. That saves memory in a long run, and not time:
see docs/performance.md.
"""

import marshal
import sqlite3
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Literal, NamedTuple

from coase.records.events import ChangeLanded
from coase.records.runs import ChangeKind

_MAX_IN_MEMORY = 2048  # More than most runs land.
_PAGE_ROWS = 256
_FILTER_BYTES = 1024 * 1024

_SCHEMA = """
PRAGMA journal_mode = MEMORY;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = OFF;
CREATE TABLE landings (position INTEGER PRIMARY KEY, change BLOB, task BLOB, body BLOB);
CREATE INDEX by_change ON landings (change);
CREATE INDEX by_task ON landings (task);
"""


class Landing(NamedTuple):
    change: str
    task: str
    commit: str
    parent: str
    merge: Literal["none", "clean", "syntax"]
    changed: tuple[str, ...]
    kind: ChangeKind = "other"
    undoes: str | None = None

    @classmethod
    def of(cls, event: ChangeLanded) -> "Landing":
        return cls(
            event.change,
            event.task,
            event.commit,
            event.parent,
            event.merge,
            event.changed,
            event.kind,
            event.undoes,
        )


class Landings(Mapping[str, Landing]):
    """A run's landings by change id, in order. Only the latest are in memory."""

    def __init__(self) -> None:
        self.merges: Counter[str] = Counter()
        """The number of landings that needed each kind of merge."""
        self._recent: dict[str, Landing] = {}
        self._recent_by_task: dict[str, list[Landing]] = {}
        self._archive = _LandingArchive()

    def add(self, landing: Landing) -> None:
        self.merges[landing.merge] += 1
        self._recent[landing.change] = landing
        self._recent_by_task.setdefault(landing.task, []).append(landing)
        if len(self._recent) % _MAX_IN_MEMORY == 0:
            with suppress(OSError, sqlite3.OperationalError):  # If the disk is full, keep them.
                self._archive.extend(self._recent.values())
                self._recent, self._recent_by_task = {}, {}

    def __getitem__(self, change: str) -> Landing:
        if found := self.find(change):
            return found
        raise KeyError(change)

    def find(self, change: str) -> Landing | None:
        """Like `get`, but faster when the change has not landed."""
        return self._recent.get(change) or self._archive.find(change)

    def __len__(self) -> int:
        return self._archive.count + len(self._recent)

    def __iter__(self) -> Iterator[str]:
        return (each.change for each in self.oldest_first())

    def oldest_first(self) -> Iterator[Landing]:
        archived, recent = self._archive.count, list(self._recent.values())
        for start in range(0, archived, _PAGE_ROWS):
            yield from self._archive.between(start, min(start + _PAGE_ROWS, archived))
        yield from recent

    def latest_first(self) -> Iterator[Landing]:
        archived, recent = self._archive.count, list(self._recent.values())
        yield from reversed(recent)
        for end in range(archived, 0, -_PAGE_ROWS):
            yield from reversed(self._archive.between(end - _PAGE_ROWS, end))

    def since(self, commit: str) -> list[Landing]:
        """The landings after a commit, in order. Empty if the commit is not on the trunk."""
        later = list(takewhile(lambda each: each.commit != commit, self.latest_first()))[::-1]
        return later if later and later[0].parent == commit else []

    def of_task(self, task: str) -> list[Landing]:
        return [*self._archive.of_task(task), *self._recent_by_task.get(task, ())]


class _LandingArchive:
    """Older landings, in a database whose file is unlinked so that nothing is left at exit."""

    def __init__(self) -> None:
        self.count = 0
        self._db: sqlite3.Connection | None = None
        self._filter = bytearray()
        """A Bloom filter of change ids. It saves a query for most ids that have not landed."""

    def extend(self, landings: Collection[Landing]) -> None:
        """Store all of the landings, or none if the write fails."""
        rows = [
            (position, _key(each.change), _key(each.task), marshal.dumps(tuple(each)))
            for position, each in enumerate(landings, self.count)
        ]
        self._db = self._db or self._open()
        with self._db:
            self._db.executemany("INSERT INTO landings VALUES (?, ?, ?, ?)", rows)
        self.count += len(rows)
        self._filter = self._filter or bytearray(_FILTER_BYTES)
        for each in landings:
            self._filter[hash(each.change) % _FILTER_BYTES] = True

    def find(self, change: str) -> Landing | None:
        may_be_here = self._filter and self._filter[hash(change) % _FILTER_BYTES]
        found = self._where("change = ?", _key(change)) if may_be_here else []
        return found[0] if found else None

    def of_task(self, task: str) -> list[Landing]:
        return self._where("task = ?", _key(task))

    def between(self, start: int, end: int) -> list[Landing]:
        return self._where("position >= ? AND position < ?", start, end)

    def _where(self, condition: str, *values: object) -> list[Landing]:
        if self._db is None:
            return []
        query = f"SELECT body FROM landings WHERE {condition} ORDER BY position"
        return [Landing(*marshal.loads(body)) for (body,) in self._db.execute(query, values)]

    def _open(self) -> sqlite3.Connection:
        # SQLite's own temporary databases write late, and cannot be read after a write fails.
        with tempfile.NamedTemporaryFile(prefix="coase-landings-") as file:
            db = sqlite3.connect(file.name, check_same_thread=False)
            weakref.finalize(self, db.close)
            db.executescript(_SCHEMA)
        return db


def _key(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # An id can hold a non-UTF-8 file name.
