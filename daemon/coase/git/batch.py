"""Commits that are made in memory and reach the disk together."""

import time

from coase.git.objects import Kind, Objects, object_id
from coase.git.pack import Pack
from coase.git.packs import Packs
from coase.git.snapshot import CommitSnapshot, Rewrite
from coase.git.trees import EMPTY
from coase.records.files import Edits

_IDENTITY = "Coase <coase@coase.invalid>"


class Batch:
    """Commits that can be read and built on at once. Git sees them after `write`."""

    def __init__(self, objects: Objects, packs: Packs) -> None:
        self._objects = objects
        self._packs = packs
        self._pack = Pack()
        self._blobs: list[bytes] = []
        self._written: str | None = None

    @property
    def size(self) -> int:
        """Bytes waiting to be written."""
        return self._pack.size

    def commit(
        self,
        parent: CommitSnapshot | None,
        edits: Edits,
        message: str,
        merge_parent: str | None = None,
    ) -> CommitSnapshot:
        rewrite = Rewrite(self._objects, parent.root if parent else EMPTY, edits)
        first = parent.commit if parent else None
        data = _commit_object(rewrite.root.id.hex(), first, merge_parent, message)
        # Even an object that git has is written, since an unreachable one may be pruned.
        for blob, content in rewrite.blobs.items():
            self._pack.add(Kind.BLOB, blob, content)
        for tree, previous, changes in rewrite.trees:
            self._pack.add_tree(tree, previous, changes)
        id = object_id(Kind.COMMIT, data)
        self._pack.add(Kind.COMMIT, id, data)
        self._objects.unwritten.update(rewrite.blobs)
        self._blobs += rewrite.blobs
        return CommitSnapshot(id.hex(), rewrite.root, self._objects)

    def write(self, ref: str) -> None:
        """Make the commits durable, and safe from `git gc` until `release`. Blocks."""
        if len(self._pack):
            self._written = self._packs.write(self._pack, ref)
        for blob in self._blobs:
            self._objects.unwritten.pop(blob, None)

    def release(self) -> None:
        """Call once a ref reaches the commits."""
        if self._written:
            self._packs.unpin(self._written)


def _commit_object(tree: str, first: str | None, second: str | None, message: str) -> bytes:
    parents = f"parent {first}\n" if first else ""
    if second and second != first:
        parents += f"parent {second}\n"
    signature = f"{_IDENTITY} {int(time.time())} +0000"
    message = message.replace("\0", "").strip()
    text = f"tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{message}\n"
    return text.encode(errors="replace")
