"""Builds commits in memory and writes them to disk together, as one pack."""

import time

from coase.git.objects import ObjectKind, ObjectStore, object_id
from coase.git.pack import PackBuilder
from coase.git.pack_store import PackStore
from coase.git.snapshot import CommitSnapshot, TreeRewrite
from coase.git.trees import EMPTY
from coase.records.files import Edits

_IDENTITY = "Coase <coase@coase.invalid>"


class Batch:
    """New commits, which Coase can read and build on at once. Git sees them only after `write`."""

    def __init__(self, objects: ObjectStore, packs: PackStore) -> None:
        self._objects = objects
        self._packs = packs
        self._pack = PackBuilder()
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
        rewrite = TreeRewrite(self._objects, parent.root if parent else EMPTY, edits)
        first = parent.commit if parent else None
        data = _commit_object(rewrite.root.id.hex(), first, merge_parent, message)
        # Even an object that git has is written, since an unreachable one may be pruned.
        for blob, content in rewrite.blobs.items():
            self._pack.add(ObjectKind.BLOB, blob, content)
        for tree, previous, changes in rewrite.trees:
            self._pack.add_tree(tree, previous, changes)
        id = object_id(ObjectKind.COMMIT, data)
        self._pack.add(ObjectKind.COMMIT, id, data)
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
        """Let `git gc` manage the pack. Call this once a ref reaches the commits."""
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
