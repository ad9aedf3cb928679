"""One of the user's work trees, whose ref, index and files move together or not at all."""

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

_PAUSES = (0.02, 0.05, 0.1, 0.3, 0.5)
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
    """Nothing moved."""

    reason: str
    paths: frozenset[str] = frozenset()
    passing: bool = False  # Another git command was at work.


class UserWorktree:
    def __init__(self, root: Path) -> None:
        self.places = Places.around(root)
        self.root = self.places.root
        self.git = Git(self.root)
        self._turn: int | None = None

    @property
    def head(self) -> str:
        """The full name of the branch that is checked out, or `HEAD` if none is."""
        return move_process.head_of(self.places)

    @property
    def operation(self) -> str | None:
        """The git command that has stopped half way here, if one has."""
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
        """The work trees of this repository that hold the branch."""
        lines = self.git("worktree", "list", "--porcelain").split("\n")
        listed = (Path(line.partition(" ")[2]) for line in lines if line.startswith("worktree "))
        roots = {root.resolve() for root in listed if (root / ".git").exists()}
        others = map(UserWorktree, sorted(roots - {self.root}))
        return [each for each in (self, *others) if each.has_checked_out(ref)]

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Keep Coase's other processes out. A mover inherits the lock, and may outlive this one."""
        if self._turn is not None:
            yield self._turn
            return
        self.places.state.mkdir(mode=0o700, exist_ok=True)
        with (self.places.state / "move.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._turn = lock.fileno()
            try:
                yield self._turn
            finally:
                self._turn = None

    def move(self, move: Move, unsaved: Collection[str] = ()) -> Blocked | None:
        """Local changes to other paths stay as they are, staged or not."""
        return self._patiently(move, unsaved, torn=False)

    def recover(self) -> Blocked | None:
        """Finish a move that a power cut broke off, unless the user has moved on since."""
        intent = move_process.intent_file(self.places)
        if not intent.exists() and not (self.places.git_dir / "index.lock").exists():
            return None
        with self.locked():
            move_process.release_abandoned_locks(self.places)
            if (move := Move.load(intent)) and self.head == move.head[0]:
                commit = self.git.try_run("rev-parse", "--verify", "--quiet", move.head[1])
                if commit in move.commit:
                    rest = replace(move, commit=(commit, move.commit[1]))
                    return self._patiently(rest, (), torn=True)
            intent.unlink(missing_ok=True)
        return None

    def _patiently(self, move: Move, unsaved: Collection[str], *, torn: bool) -> Blocked | None:
        pauses = list(_PAUSES)
        while (blocked := self._attempt(move, unsaved, torn)) and blocked.passing and pauses:
            time.sleep(pauses.pop(0))
        return blocked

    def _attempt(self, move: Move, unsaved: Collection[str], torn: bool) -> Blocked | None:
        if git_version() < _OLDEST_GIT:
            return Blocked("Coase needs git {}.{} or later to update files".format(*_OLDEST_GIT))
        if operation := self.operation:
            return Blocked(f"a {operation} is in progress in {self.root}")
        with self.locked() as locked, copied_index(self.places) as index:
            expected = move_process.fingerprint(index.file)
            if paths := self._in_the_way(move, index, unsaved, torn):
                return Blocked(f"you have changes to {short_list(paths)}", frozenset(paths))
            pending = set(index.differences(move.files[1]))
            status, said = move_process.run(self.places, move, index, expected, locked)
            if status not in (0, move_process.BUSY) and not torn:
                self._put_back(move, pending, expected)
        return Blocked(said, passing=status == move_process.BUSY) if status else None

    def _in_the_way(
        self, move: Move, index: ScratchIndex, unsaved: Collection[str], torn: bool
    ) -> set[str]:
        """Local changes that the move would lose. Leaves `index` ready for the mover."""
        changes = differences(self.git, "diff-tree", *move.files)
        touched = {*changes, *differences(self.git, "diff-tree", *move.index)}
        staged = index.strays(touched, *move.index, move.files[0], *move.kept)
        files = {path for path, each in changes.items() if GITLINK not in each[:2]}
        added = [path for path in files if changes[path].old_mode == ABSENT]
        files |= {each for path in added for each in obstacles(self.root, path)}
        index.observe(files)
        changed = index.strays(files, *move.files)
        if torn:
            unwritten = self._clear_unwritten(changed & changes.keys())
            index.take(move.files[0], unwritten)
            changed -= unwritten
        return staged | changed | (changes.keys() & set(unsaved))

    def _clear_unwritten(self, paths: Collection[str]) -> set[str]:
        """Git removes a file, makes an empty one and then fills it. These got no further."""
        for file in (self.root / path for path in paths):
            if file.is_file() and not file.lstat().st_size:
                file.unlink()
        return {path for path in paths if not os.path.lexists(self.root / path)}

    def _put_back(self, move: Move, pending: set[str], expected: str) -> None:
        """Undo what git wrote before it failed. Failing that, `recover` will go forward."""
        move_process.release_abandoned_locks(self.places)
        if move_process.fingerprint(self.places.git_dir / "index") != expected:
            return
        old, new = move.files
        changes = differences(self.git, "diff-tree", old, new)
        paths = {path for path in pending & changes.keys() if GITLINK not in changes[path][:2]}
        with suppress(GitError, OSError), copied_index(self.places) as index:
            index.observe(paths)
            foreign = index.strays(paths, old, new)
            foreign -= self._clear_unwritten(foreign)
            now = index.git("write-tree")
            with copied_index(self.places) as wanted:
                wanted.git("read-tree", now)
                wanted.take(old, paths - foreign)
                index.git("read-tree", "-m", "-u", now, wanted.git("write-tree"))
            move_process.intent_file(self.places).unlink(missing_ok=True)
