"""A git repository's commits and refs. Its index, files, hooks and configuration are left alone."""

import time
from pathlib import Path

import pygit2

from coase.git.batch import Batch
from coase.git.objects import Objects
from coase.git.packs import Packs
from coase.git.patches import patch
from coase.git.snapshot import CommitSnapshot
from coase.git.trees import Tree
from coase.records.errors import CoaseError
from coase.records.files import Edits

_OWN_REFS = "refs/coase/"
_LOCK_PAUSES = (0.001, 0.004, 0.015, 0.08, 0.4, 0.5, 1.0)


class Repository:
    """Safe to share between threads. Methods that write wait for the disk."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._objects = Objects(root)
        self._common_dir = _common_dir(Path(self._objects.library.path))
        self.objects_dir = self._common_dir / "objects"
        self._packs = Packs(self.objects_dir)

    def snapshot(self, commit: str) -> CommitSnapshot:
        found = self._commit(commit)
        return CommitSnapshot(
            str(found.id), Tree.read(self._objects, found.tree_id.raw), self._objects
        )

    def resolve(self, ref: str) -> str | None:
        """The commit that a ref, or any other revision, names."""
        try:
            return str(self._commit(ref).id)
        except CoaseError:
            return None

    def set_ref(self, name: str, commit: str) -> None:
        """Wait for a moment if the ref is locked, as it is while `git gc` packs refs."""
        for pause in _LOCK_PAUSES:
            try:
                return self._set_ref(name, commit)
            except (OSError, pygit2.GitError):
                time.sleep(pause)
        if name.startswith(_OWN_REFS):  # Nobody holds one so long: a killed daemon left it.
            (self._common_dir / f"{name}.lock").unlink(missing_ok=True)
        try:
            return self._set_ref(name, commit)
        except pygit2.GitError as error:
            raise OSError(f"cannot move {name}: {error}") from error

    def restore_ref(self, name: str, commit: str) -> None:
        """Finish moving a ref, if a crash came between its batch and the move."""
        if self.resolve(name) != commit:
            self.set_ref(name, commit)
        self._packs.unpin_all(name)

    def batch(self) -> Batch:
        return Batch(self._objects, self._packs)

    def commit(
        self,
        parent: CommitSnapshot | None,
        edits: Edits,
        message: str,
        ref: str | None = None,
        merge_parent: str | None = None,
    ) -> CommitSnapshot:
        """Make one durable commit. Without `ref`, nothing reaches it and `git gc` may take it."""
        batch = self.batch()
        snapshot = batch.commit(parent, edits, message, merge_parent)
        batch.write(ref or "a ref")
        if ref:
            self.set_ref(ref, snapshot.commit)
        batch.release()
        return snapshot

    @property
    def crowded(self) -> bool:
        """Whether `consolidate` has work to do."""
        return self._packs.crowded

    def consolidate(self, *, thoroughly: bool = False) -> None:
        """Merge the packs that this object has written, where there are many, or any small ones."""
        self._packs.consolidate()
        if thoroughly:
            self._packs.sweep()
        self._objects.reopen()

    def parents(self, commit: str) -> list[str]:
        return [str(parent) for parent in self._commit(commit).parent_ids]

    def merge_base(self, one: str, other: str) -> str | None:
        base = self._history().merge_base(self._commit(one).id, self._commit(other).id)
        return str(base) if base else None

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        """As in git, a commit is its own ancestor."""
        old, new = self._commit(ancestor).id, self._commit(descendant).id
        return old == new or self._history().descendant_of(new, old)

    def patch(self, old: CommitSnapshot, new: CommitSnapshot) -> str:
        return patch(old, new.edits_since(old))

    def _commit(self, revision: str) -> pygit2.Commit:
        try:
            return self._objects.library.revparse_single(revision).peel(pygit2.Commit)
        except (KeyError, ValueError, pygit2.GitError) as error:
            raise CoaseError(f"The repository at {self.root} has no commit {revision}.") from error

    def _history(self) -> pygit2.Repository:
        """From a linked worktree, libgit2 does not see where a shallow clone's history ends."""
        return Objects(self._common_dir).library

    def _set_ref(self, name: str, commit: str) -> None:
        self._objects.library.create_reference_direct(name, commit, True)


def _common_dir(git_dir: Path) -> Path:
    """A linked worktree keeps its objects and refs in the main one's folder."""
    pointer = git_dir / "commondir"
    return (git_dir / pointer.read_text().strip() if pointer.exists() else git_dir).resolve()
