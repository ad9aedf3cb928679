"""Bringing a checkout to a draft, and telling what a command then changed."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from coase.checkouts.ecosystems.registry import is_lock_file
from coase.checkouts.files.ignores import is_rule_file
from coase.checkouts.files.inotify import Watch
from coase.checkouts.files.source import Lender, is_lfs_pointer
from coase.checkouts.files.tree import MAX_FILE_BYTES, WorkTree
from coase.checkouts.redaction import Secrets
from coase.records.files import SUBMODULE, Edits, File
from coase.records.paths import repo_path
from coase.trunk.draft import Draft

MAX_NEW_FILES = 5000
MAX_NEW_BYTES = 100 << 20
_NAMED_IN_A_NOTE = 5


@dataclass
class Harvest:
    """What a command changed, and the paths that were left out of that, by reason."""

    edits: dict[str, File | None] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def leave_out(self, path: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(path)

    def notes(self) -> list[str]:
        return [f"Not kept, {reason}: {_some(paths)}" for reason, paths in self.left_out.items()]


class Contents:
    """Trusts nothing stored: it first compares every file, so a kill at any point is harmless."""

    def __init__(
        self,
        root: Path,
        lender: Lender,
        draft: Draft,
        copied: dict[str, File],
        secrets: Secrets,
    ) -> None:
        self.tree = WorkTree(root, Watch(str(root)))
        self._lender = lender
        self._draft = draft
        self._copied = copied
        self._secrets = secrets
        self._submodules: dict[str, dict[str, File]] = {}
        self._made: dict[str, tuple[File | None, File | None]] = {}  # By setup: before and after.
        paths = list(draft.paths())
        for path in {*paths, *copied, *self._update_submodules(paths)}:
            if file := self._wanted(path):
                self.tree.adopt(path, file)

    def bring_to(self, draft: Draft, *, gently: bool = False) -> Collection[str]:
        """Returns the paths where this draft differs from the last.

        Gently, a file that is already right is not written again, which a guest would notice.
        """
        differing = self.assume(draft)
        paths = [*differing, *self._update_submodules(differing), *self._submodules]
        self._restore(paths, gently=gently)
        return differing

    def assume(self, draft: Draft) -> Collection[str]:
        """`bring_to` a draft that was harvested here, and so needs no file touched."""
        differing = draft.differing_paths(self._draft)
        self._draft = draft
        return differing

    def keep(self, made: Edits) -> None:
        """Have what setup made in place for later drafts, which may not hold it."""
        self._made = {path: (self._draft.file(path), file) for path, file in made.items()}

    def start_over(self, renewed: Iterable[str]) -> None:
        """Take away what setup made, and write these files anew."""
        paths = [*self._made, *filter(self._draft.mode, renewed)]
        self._made = {}
        self._restore(paths)

    def lock_files(self) -> dict[str, File | None]:
        """Those that setup made and the draft lacks."""
        wanted = {path: self._wanted(path) for path in filter(is_lock_file, self._made)}
        return {path: file for path, file in wanted.items() if file != self._draft.file(path)}

    def harvest(self) -> Harvest:
        harvest = Harvest()
        paths = sorted({*self.tree.changes(), *self._made} - self._copied.keys())
        sizes = {path: self.tree.size(path) for path in paths if not self._draft.mode(path)}
        new_bytes = sum(size for size in sizes.values() if size <= MAX_FILE_BYTES)
        flood = len(sizes) > MAX_NEW_FILES or new_bytes > MAX_NEW_BYTES
        for path in paths:
            if flood and path in sizes:
                harvest.leave_out(path, "too much new at once (list build output in .gitignore)")
            else:
                self._gather(path, harvest)
        return harvest

    def _gather(self, path: str, harvest: Harvest) -> None:
        before, size = self._draft.file(path), self.tree.size(path)
        file = self.tree.read(path, max(MAX_FILE_BYTES, len(before.content) if before else 0))
        oversized = file is None and size > 0
        if not oversized and (
            file == before or (path not in self._made and file == self._wanted(path))
        ):
            return
        if oversized:
            harvest.leave_out(path, f"over {MAX_FILE_BYTES >> 20} MB")
        elif self._submodule_of(path):
            harvest.leave_out(path, "inside a submodule")
        elif file and is_lfs_pointer(before):
            harvest.leave_out(path, "stored in Git LFS")
        elif file and self._secrets.leaked(before, file):
            harvest.leave_out(path, "holds a secret")
        elif not before and not _git_can_store(path):
            harvest.leave_out(path, "not a name that git can store")
        else:
            harvest.edits[path] = file

    def _restore(self, paths: Iterable[str], *, gently: bool = False) -> None:
        """Put these paths as they should be, and with them whatever commands have changed."""
        # A folder's own name sorts first, so a file in its place is gone before it is filled.
        stale = sorted({*paths, *self.tree.changes()})
        put = self.tree.adopt if gently else self.tree.put
        for path in stale:
            put(path, self._wanted(path))
        if any(map(is_rule_file, stale)):  # Files that were ignored may no longer be.
            for path in sorted(self.tree.changes()):
                self.tree.put(path, self._wanted(path))

    def _wanted(self, path: str) -> File | None:
        file = self._draft.file(path)
        if path in self._made and self._made[path][0] == file:
            return self._made[path][1]
        if file:
            return self._lender.lfs_object(file) or file
        if submodule := self._submodule_of(path):
            return self._submodules[submodule].get(path)
        return self._copied.get(path)

    def _submodule_of(self, path: str) -> str | None:
        while self._submodules and path:
            if path in self._submodules:
                return path
            path = posixpath.dirname(path)
        return None

    def _update_submodules(self, paths: Iterable[str]) -> list[str]:
        """Returns the files that the submodules among these paths had, or now have."""
        affected: list[str] = []
        for path in paths:
            affected += self._submodules.pop(path, ())
            if self._draft.mode(path) == SUBMODULE and (link := self._draft.file(path)):
                files = self._lender.submodule_files(path, link.content.decode())
                self._submodules[path] = {f"{path}/{name}": file for name, file in files}
                affected += self._submodules[path]
        return affected


def _git_can_store(path: str) -> bool:
    try:
        return repo_path(path) == path
    except ValueError:
        return False


def _some(paths: list[str]) -> str:
    more = len(paths) - _NAMED_IN_A_NOTE
    return ", ".join(paths[:_NAMED_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
