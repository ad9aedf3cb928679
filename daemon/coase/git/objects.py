"""Reading git's objects, from a store that other programs repack at any time."""

import hashlib
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

import pygit2
from pygit2.enums import Option, RepositoryOpenFlag

from coase.records.errors import CoaseError

T = TypeVar("T")

# As git does, trust zlib's checksum. Hashing each object again makes a read a third slower.
pygit2.option(Option.ENABLE_STRICT_HASH_VERIFICATION, False)


class Kind(IntEnum):
    """Numbered as in a pack."""

    COMMIT = 1
    TREE = 2
    BLOB = 3


_HEADERS = {kind: kind.name.lower().encode() + b" %d\0" for kind in Kind}


def object_id(kind: Kind, data: bytes) -> bytes:
    digest = hashlib.sha1(_HEADERS[kind] % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.digest()


class Objects:
    """The objects on disk, and the blobs that are on their way there."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.unwritten: dict[bytes, bytes] = {}
        self.reopen()

    def reopen(self) -> None:
        """Let go of deleted packs, which libgit2 would keep open and search for ever."""
        try:
            self.library = pygit2.Repository(self._root, RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise CoaseError(
                f"Cannot open the git repository at {self._root}: {error}. Coase needs SHA-1 ids "
                "and refs in files, as `git init --object-format=sha1 --ref-format=files` makes."
            ) from error
        self._database = self.library.odb
        # These point back at it, and would keep it and its packs open until a full collection.
        for unused in ("branches", "references", "remotes", "submodules"):
            vars(self.library).pop(unused, None)

    def read(self, id: bytes) -> bytes:
        data = self.unwritten.get(id)
        return self._ask(pygit2.Odb.read, id)[1] if data is None else data

    def size(self, id: bytes) -> int:
        data = self.unwritten.get(id)
        return self._ask(pygit2.Odb.read_header, id)[1] if data is None else len(data)

    def _ask(self, question: Callable[[pygit2.Odb, pygit2.Oid], T], id: bytes) -> T:
        try:
            return question(self._database, pygit2.Oid(raw=id))
        except (KeyError, OSError, pygit2.GitError):
            self.reopen()  # Its pack may have been replaced in the middle of the read.
        try:
            return question(self._database, pygit2.Oid(raw=id))
        except (KeyError, pygit2.GitError) as error:
            raise CoaseError(
                f"The repository at {self._root} lacks the object {id.hex()}. Run `git fsck`; "
                "in a partial clone, run `git fetch --refetch --no-filter`."
            ) from error
