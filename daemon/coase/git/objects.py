"""Reads git objects, even while other programs repack the repository."""

import hashlib
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

import pygit2
from pygit2.enums import Option, RepositoryOpenFlag

from coase.git.config import GitConfig
from coase.records.errors import CoaseError

T = TypeVar("T")

# As git does, trust zlib's checksum. Hashing each object again makes a read a third slower.
pygit2.option(Option.ENABLE_STRICT_HASH_VERIFICATION, False)


class ObjectKind(IntEnum):
    """The object types, with the numbers that the pack format gives them."""

    COMMIT = 1
    TREE = 2
    BLOB = 3


_HEADERS = {kind: kind.name.lower().encode() + b" %d\0" for kind in ObjectKind}


def object_id(kind: ObjectKind, data: bytes) -> bytes:
    digest = hashlib.sha1(_HEADERS[kind] % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.digest()


class ObjectStore:
    """Reads the objects on disk, and the blobs of batches that are not yet written."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.config = GitConfig(root)
        self.unwritten: dict[bytes, bytes] = {}
        self.reopen()

    def reopen(self) -> None:
        """Release deleted packs, which libgit2 would otherwise keep open and keep searching."""
        try:
            self.libgit2 = pygit2.Repository(self._root, RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise CoaseError(
                f"Cannot open the git repository at {self._root}: {error}. Coase needs SHA-1 ids "
                "and refs in files, as `git init --object-format=sha1 --ref-format=files` makes."
            ) from error
        self._database = self.libgit2.odb
        # These refer back to the repository, and the cycle would keep its packs open until a
        # full garbage collection.
        for unused in ("branches", "references", "remotes", "submodules"):
            vars(self.libgit2).pop(unused, None)

    def read(self, id: bytes) -> bytes:
        data = self.unwritten.get(id)
        return self._query(pygit2.Odb.read, id)[1] if data is None else data

    def size(self, id: bytes) -> int:
        data = self.unwritten.get(id)
        return self._query(pygit2.Odb.read_header, id)[1] if data is None else len(data)

    def _query(self, operation: Callable[[pygit2.Odb, pygit2.Oid], T], id: bytes) -> T:
        try:
            return operation(self._database, pygit2.Oid(raw=id))
        except (KeyError, OSError, pygit2.GitError):
            self.reopen()  # Its pack may have been replaced in the middle of the read.
        try:
            return operation(self._database, pygit2.Oid(raw=id))
        except (KeyError, pygit2.GitError) as error:
            raise CoaseError(
                f"The repository at {self._root} lacks the object {id.hex()}. Run `git fsck`; "
                "in a partial clone, run `git fetch --refetch --no-filter`."
            ) from error
