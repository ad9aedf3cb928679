"""Reads and writes a repository's commits and refs, and never its index, files, hooks or config."""

import time
from pathlib import Path

import pygit2

from coase.git.attributes import is_attribute_file
from coase.git.objects import ObjectKind, ObjectStore, object_id
from coase.git.pack import PackBuilder
from coase.git.pack_store import PackStore
from coase.git.patches import patch
from coase.git.snapshot import CommitSnapshot, TreeRewrite
from coase.git.trees import EMPTY, Tree
from coase.records.errors import CoaseError
from coase.records.files import Edits
from coase.records.text import printable

_IDENTITY = "Coase <coase@coase.invalid>"
_OWN_REFS = "refs/coase/"
_LOCK_PAUSES = (0.001, 0.004, 0.015, 0.08, 0.4, 0.5, 1.0)


class Batch:
    """New commits, which Coase can read and build on at once. Git sees them only after `write`."""

    def __init__(self, objects: ObjectStore, packs: PackStore) -> None:
        self._objects = objects
        self._packs = packs
        self.pack = PackBuilder()
        self._blobs: list[bytes] = []
        self._written: str | None = None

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
            self.pack.add(ObjectKind.BLOB, blob, content)
        for tree, previous, changes in rewrite.trees:
            self.pack.add_tree(tree, previous, changes)
        id = object_id(ObjectKind.COMMIT, data)
        self.pack.add(ObjectKind.COMMIT, id, data)
        self._objects.unwritten.update(rewrite.blobs)
        self._blobs += rewrite.blobs
        inherits = not any(map(is_attribute_file, edits))
        version = parent.attributes_version if parent and inherits else id.hex()
        return CommitSnapshot(id.hex(), rewrite.root, self._objects, version)

    def write(self, ref: str) -> None:
        """Make the commits durable, and safe from `git gc` until `release`. Blocks."""
        if len(self.pack):
            self._written = self._packs.write(self.pack, ref)
        for blob in self._blobs:
            self._objects.unwritten.pop(blob, None)

    def release(self) -> None:
        """Let `git gc` manage the pack. Call this once a ref reaches the commits."""
        if self._written:
            self._packs.unpin(self._written)


class Repository:
    """A git repository that threads can share. Writes block until the data is on disk."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._objects = ObjectStore(root)
        self._common_dir = _common_dir(Path(self._objects.libgit2.path))
        self.objects_dir = self._common_dir / "objects"
        self.packs = PackStore(self.objects_dir)

    def snapshot(self, commit: str) -> CommitSnapshot:
        found = self._commit(commit)
        root = Tree.read(self._objects, found.tree_id.raw)
        return CommitSnapshot(str(found.id), root, self._objects, str(found.id))

    def require_readable(self, ref: str) -> None:
        """Raises `CoaseError` if the commit has files that are not here, as in a partial clone."""
        if commit := self.resolve(ref):
            snapshot = self.snapshot(commit)
            for path in snapshot.paths():
                snapshot.size(path)

    def resolve(self, ref: str) -> str | None:
        """The commit that a ref, or any other revision, names."""
        try:
            return str(self._commit(ref).id)
        except CoaseError:
            return None

    def set_ref(self, name: str, commit: str) -> None:
        """Move a ref. Retries briefly if it is locked, as it is while `git gc` packs refs."""
        for pause in _LOCK_PAUSES:
            try:
                return self._set_ref(name, commit)
            except (OSError, pygit2.GitError):
                time.sleep(pause)
        if name.startswith(_OWN_REFS):  # A lock this old was left by a killed daemon.
            (self._common_dir / f"{name}.lock").unlink(missing_ok=True)
        try:
            return self._set_ref(name, commit)
        except pygit2.GitError as error:
            raise OSError(f"cannot move {name}: {error}") from error

    def restore_ref(self, name: str, commit: str) -> None:
        """Finish moving a ref, in case a crash came between writing its batch and moving it."""
        if self.resolve(name) != commit:
            self.set_ref(name, commit)
        self.packs.unpin_all(name)

    def batch(self) -> Batch:
        return Batch(self._objects, self.packs)

    def commit(
        self,
        parent: CommitSnapshot | None,
        edits: Edits,
        message: str,
        ref: str | None = None,
        merge_parent: str | None = None,
    ) -> CommitSnapshot:
        """Make one durable commit. Without `ref`, it is unreachable and `git gc` may prune it."""
        batch = self.batch()
        snapshot = batch.commit(parent, edits, message, merge_parent)
        batch.write(ref or "a ref")
        if ref:
            self.set_ref(ref, snapshot.commit)
        batch.release()
        return snapshot

    def consolidate(self, *, final: bool = False) -> None:
        """Merge the packs written here, if there are many. `final` merges small ones too."""
        self.packs.consolidate()
        if final:
            self.packs.merge_smallest()
        self.close_deleted_packs()

    def close_deleted_packs(self) -> None:
        """Each would otherwise hold a descriptor and its disk space, until this process ends."""
        self._objects.reopen()

    def parents(self, commit: str) -> list[str]:
        return [str(parent) for parent in self._commit(commit).parent_ids]

    def merge_base(self, one: str, other: str) -> str | None:
        base = self._main_repository().merge_base(self._commit(one).id, self._commit(other).id)
        return str(base) if base else None

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        """As in git, a commit is its own ancestor."""
        old, new = self._commit(ancestor).id, self._commit(descendant).id
        return old == new or self._main_repository().descendant_of(new, old)

    def have_conflicts(self, one: str, other: str) -> bool:
        """Whether git's own merge of two commits would stop for a conflict."""
        ours, theirs = self._commit(one).id, self._commit(other).id
        return self._main_repository().merge_commits(ours, theirs).conflicts is not None

    def patch(self, old: CommitSnapshot, new: CommitSnapshot) -> str:
        return patch(old, new.edits_since(old))

    def _commit(self, revision: str) -> pygit2.Commit:
        try:
            return self._objects.libgit2.revparse_single(revision).peel(pygit2.Commit)
        except (KeyError, ValueError, pygit2.GitError) as error:
            raise CoaseError(f"The repository at {self.root} has no commit {revision}.") from error

    def _main_repository(self) -> pygit2.Repository:
        """Open the main repository: from a linked worktree, libgit2 does not see where a shallow
        clone's history ends.
        """
        return ObjectStore(self._common_dir).libgit2

    def _set_ref(self, name: str, commit: str) -> None:
        self._objects.libgit2.create_reference_direct(name, commit, True)


def _common_dir(git_dir: Path) -> Path:
    """The folder with the objects and refs. A linked worktree uses the main worktree's."""
    pointer = git_dir / "commondir"
    return (git_dir / pointer.read_text().strip() if pointer.exists() else git_dir).resolve()


def _commit_object(tree: str, first: str | None, second: str | None, message: str) -> bytes:
    parents = f"parent {first}\n" if first else ""
    if second and second != first:
        parents += f"parent {second}\n"
    signature = f"{_IDENTITY} {int(time.time())} +0000"
    message = printable(message).strip()
    text = f"tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{message}\n"
    return text.encode(errors="replace")
