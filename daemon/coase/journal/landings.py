"""What a run remembers of the changes that landed, in memory that does not grow with them."""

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

_IN_MEMORY = 2048  # More than most runs land.
_PAGE = 256
_SIEVE_BYTES = 1024 * 1024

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
    """By change id, in order. The latest are in memory, and the rest in a scratch file."""

    def __init__(self) -> None:
        self.merges: Counter[str] = Counter()
        """How many needed each kind of merge."""
        self._recent: dict[str, Landing] = {}
        self._recent_by_task: dict[str, list[Landing]] = {}
        self._archive = _Archive()

    def add(self, landing: Landing) -> None:
        self.merges[landing.merge] += 1
        self._recent[landing.change] = landing
        self._recent_by_task.setdefault(landing.task, []).append(landing)
        if len(self._recent) % _IN_MEMORY == 0:
            with suppress(OSError, sqlite3.OperationalError):  # On a full disk they stay here.
                self._archive.extend(self._recent.values())
                self._recent, self._recent_by_task = {}, {}

    def __getitem__(self, change: str) -> Landing:
        if found := self.find(change):
            return found
        raise KeyError(change)

    def find(self, change: str) -> Landing | None:
        """As `get`, but quick when there is none."""
        return self._recent.get(change) or self._archive.find(change)

    def __len__(self) -> int:
        return self._archive.count + len(self._recent)

    def __iter__(self) -> Iterator[str]:
        return (each.change for each in self.oldest_first())

    def oldest_first(self) -> Iterator[Landing]:
        archived, recent = self._archive.count, list(self._recent.values())
        for start in range(0, archived, _PAGE):
            yield from self._archive.between(start, min(start + _PAGE, archived))
        yield from recent

    def latest_first(self) -> Iterator[Landing]:
        archived, recent = self._archive.count, list(self._recent.values())
        yield from reversed(recent)
        for end in range(archived, 0, -_PAGE):
            yield from reversed(self._archive.between(end - _PAGE, end))

    def since(self, commit: str) -> list[Landing]:
        """Those after a commit, in order. None, if the commit is not one of the trunk's."""
        later = list(takewhile(lambda each: each.commit != commit, self.latest_first()))[::-1]
        return later if later and later[0].parent == commit else []

    def of_task(self, task: str) -> list[Landing]:
        return [*self._archive.of_task(task), *self._recent_by_task.get(task, ())]


class _Archive:
    """A database in a file that has no name, so that nothing is left when the process ends."""

    def __init__(self) -> None:
        self.count = 0
        self._db: sqlite3.Connection | None = None
        self._sieve = bytearray()
        """Marks the hash of each change, since most that are asked about have not landed."""

    def extend(self, landings: Collection[Landing]) -> None:
        """Take all of them or none."""
        rows = [
            (position, _key(each.change), _key(each.task), marshal.dumps(tuple(each)))
            for position, each in enumerate(landings, self.count)
        ]
        self._db = self._db or self._open()
        with self._db:
            self._db.executemany("INSERT INTO landings VALUES (?, ?, ?, ?)", rows)
        self.count += len(rows)
        self._sieve = self._sieve or bytearray(_SIEVE_BYTES)
        for each in landings:
            self._sieve[hash(each.change) % _SIEVE_BYTES] = True

    def find(self, change: str) -> Landing | None:
        may_be_here = self._sieve and self._sieve[hash(change) % _SIEVE_BYTES]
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
        # Not SQLite's own temporary kind, which writes late and cannot be read once a write fails.
        with tempfile.NamedTemporaryFile(prefix="coase-landings-") as file:
            db = sqlite3.connect(file.name, check_same_thread=False)
            weakref.finalize(self, db.close)
            db.executescript(_SCHEMA)
        return db


def _key(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # An id can hold the name of an odd file.
