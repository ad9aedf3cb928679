"""Moves the ref, index and files of one of the user's work trees together, or not at all."""

import fcntl
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from coase.config.places import Places
from coase.delivery import move_process
from coase.delivery.index import ABSENT, GITLINK, ScratchIndex, copied_index, differences, obstacles
from coase.delivery.move_process import Move
from coase.git.porcelain import Git, GitError, git_version
from coase.records.text import short_list

_RETRY_PAUSES = (0.02, 0.05, 0.1, 0.3, 0.5)
_OLDEST_GIT = (2, 34)  # Before it, `update-ref --stdin` does not say when it has its locks.
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True, slots=True)
class Blocked:
    """The reason that a move did not happen."""

    reason: str
    paths: frozenset[str] = frozenset()
    transient: bool = False  # Another git command was running, so a retry may work.


class UserWorktree:
    def __init__(self, root: Path) -> None:
        self.places = Places.around(root)
        self.root = self.places.root
        self.git = Git(self.root)
        self._lock_fd: int | None = None

    @property
    def head(self) -> str:
        """The full name of the branch that is checked out, or `HEAD` if none is."""
        return move_process.head_of(self.places)

    @property
    def operation(self) -> str | None:
        """The git operation that is in progress here, such as a rebase, if any."""
        git_dir = self.places.git_dir
        return next((word for name, word in _OPERATIONS.items() if (git_dir / name).exists()), None)

    def has_checked_out(self, ref: str) -> bool:
        """Whether the branch is checked out here, or is being rebased."""
        for folder in ("rebase-merge", "rebase-apply"):
            with suppress(FileNotFoundError):
                name = (self.places.git_dir / folder / "head-name").read_bytes()
                if os.fsdecode(name).strip() == ref:
                    return True
        return self.head == ref

    def worktrees_on(self, ref: str) -> list["UserWorktree"]:
        """The work trees of this repository that have the branch checked out."""
        lines = self.git("worktree", "list", "--porcelain").split("\n")
        listed = (Path(line.partition(" ")[2]) for line in lines if line.startswith("worktree "))
        roots = {root.resolve() for root in listed if (root / ".git").exists()}
        others = map(UserWorktree, sorted(roots - {self.root}))
        return [each for each in (self, *others) if each.has_checked_out(ref)]

    @contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[int]:
        """Exclude Coase's other processes. A move process inherits the lock, and may outlive us."""
        if self._lock_fd is not None:
            yield self._lock_fd
            return
        self.places.state.mkdir(mode=0o700, exist_ok=True)
        with (self.places.state / "move.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._lock_fd = lock.fileno()
            try:
                yield self._lock_fd
            finally:
                self._lock_fd = None

    def move(
        self, move: Move, unsaved: Collection[str] = (), *, resuming: bool = False
    ) -> Blocked | None:
        """Carry out the move. Local changes to other paths stay as they are, staged or not."""
        pauses = list(_RETRY_PAUSES)
        while (blocked := self._try_move(move, unsaved, resuming)) and blocked.transient and pauses:
            time.sleep(pauses.pop(0))
        return blocked

    def recover(self) -> Blocked | None:
        """Finish a move that a power cut interrupted, unless the user has moved `HEAD` since."""
        intent = move_process.intent_file(self.places)
        if not intent.exists() and not (self.places.git_dir / "index.lock").exists():
            return None
        with self.locked():
            move_process.release_abandoned_locks(self.places)
            if (move := Move.load(intent)) and self.head == move.head[0]:
                commit = self.git.try_run("rev-parse", "--verify", "--quiet", move.head[1])
                if commit in move.commit:
                    rest = replace(move, commit=(commit, move.commit[1]))
                    return self.move(rest, resuming=True)
            intent.unlink(missing_ok=True)
        return None

    def _try_move(self, move: Move, unsaved: Collection[str], resuming: bool) -> Blocked | None:
        if git_version() < _OLDEST_GIT:
            return Blocked("Coase needs git {}.{} or later to update files".format(*_OLDEST_GIT))
        if operation := self.operation:
            return Blocked(f"a {operation} is in progress in {self.root}")
        with self.locked() as lock_fd, copied_index(self.places) as index:
            expected = move_process.fingerprint(index.file)
            if paths := self._blocking_changes(move, index, unsaved, resuming):
                return Blocked(f"you have changes to {short_list(paths)}", frozenset(paths))
            pending = set(index.differences(move.files[1]))
            status, output = move_process.run(self.places, move, index, expected, lock_fd)
            if status not in (0, move_process.BUSY) and not resuming:
                self._roll_back(move, pending, expected)
        return Blocked(output, transient=status == move_process.BUSY) if status else None

    def _blocking_changes(
        self, move: Move, index: ScratchIndex, unsaved: Collection[str], resuming: bool
    ) -> set[str]:
        """Local changes that the move would lose. Also prepares `index` for the move process."""
        changes = differences(self.git, "diff-tree", *move.files)
        touched = {*changes, *differences(self.git, "diff-tree", *move.index)}
        staged = index.differing_from_all(touched, *move.index, move.files[0], *move.kept)
        files = {path for path, each in changes.items() if GITLINK not in each[:2]}
        added = [path for path in files if changes[path].old_mode == ABSENT]
        files |= {each for path in added for each in obstacles(self.root, path)}
        index.stage_from_disk(files)
        changed = index.differing_from_all(files, *move.files)
        if resuming:
            unwritten = self._clear_unwritten(changed & changes.keys())
            index.stage_from_tree(move.files[0], unwritten)
            changed -= unwritten
        return staged | changed | (changes.keys() & set(unsaved))

    def _clear_unwritten(self, paths: Collection[str]) -> set[str]:
        """Delete files that git created but never filled, and return the paths now missing."""
        for file in (self.root / path for path in paths):
            if file.is_file() and not file.lstat().st_size:
                file.unlink()
        return {path for path in paths if not os.path.lexists(self.root / path)}

    def _roll_back(self, move: Move, pending: set[str], expected: str) -> None:
        """Undo what git wrote before it failed. If that fails too, `recover` finishes the move."""
        move_process.release_abandoned_locks(self.places)
        if move_process.fingerprint(self.places.git_dir / "index") != expected:
            return
        old, new = move.files
        changes = differences(self.git, "diff-tree", old, new)
        paths = {path for path in pending & changes.keys() if GITLINK not in changes[path][:2]}
        with suppress(GitError, OSError), copied_index(self.places) as index:
            index.stage_from_disk(paths)
            changed_by_user = index.differing_from_all(paths, old, new)
            changed_by_user -= self._clear_unwritten(changed_by_user)
            now = index.git("write-tree")
            with copied_index(self.places) as wanted:
                wanted.git("read-tree", now)
                wanted.stage_from_tree(old, paths - changed_by_user)
                index.git("read-tree", "-m", "-u", now, wanted.git("write-tree"))
            move_process.intent_file(self.places).unlink(missing_ok=True)
