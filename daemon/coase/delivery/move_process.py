"""The step that changes a user's files, index and ref, under git's own locks.

It runs as a process of its own, so that it finishes even if its parent is killed.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from coase.config.places import Places
from coase.delivery.index import ScratchIndex, differences
from coase.git.porcelain import Git, GitError

BUSY = 75
"""The exit status when nothing was done because another git command got in between."""

_FORMAT = 1
_SIGNATURE = b"Coase is moving this work tree.\n"


@dataclass(frozen=True, slots=True)
class Move:
    """Each pair is what there is now, then what there will be."""

    reason: str  # For the reflog.
    head: tuple[str, str]  # A ref's full name, or `HEAD` if it is detached.
    commit: tuple[str | None, str | None]  # Of the second of those. None if it has no commit.
    index: tuple[str, str]  # This and the next are trees, or commits.
    files: tuple[str, str]
    kept: tuple[str, ...] = ()  # Commits that preserve a staged version, so that it may go.

    def save(self, file: Path) -> None:
        with file.open("w") as stream:
            json.dump({"format": _FORMAT, "move": asdict(self)}, stream)
            stream.flush()
            os.fsync(stream.fileno())

    @classmethod
    def load(cls, file: Path) -> Self | None:
        """None also for a file that was cut short: its move had not begun."""
        with suppress(FileNotFoundError, json.JSONDecodeError):
            saved = json.loads(file.read_text())
            if saved["format"] == _FORMAT:
                fields = saved["move"]
                return cls(fields.pop("reason"), **{name: tuple(fields[name]) for name in fields})
        return None


class _BusyError(Exception):
    pass


def head_of(places: Places) -> str:
    content = os.fsdecode((places.git_dir / "HEAD").read_bytes()).strip()
    return content.removeprefix("ref:").strip() if content.startswith("ref:") else "HEAD"


def fingerprint(index: Path) -> str:
    return hashlib.sha256(index.read_bytes() if index.exists() else b"").hexdigest()


def intent_file(places: Places) -> Path:
    """Holds a move from its first step to its last."""
    return places.state / "move.json"


def release_abandoned_locks(places: Places) -> None:
    """Call only while no mover is alive. A lock that the user's git took is left alone."""
    index_lock = places.git_dir / "index.lock"
    if not _holds(index_lock, _SIGNATURE):
        return
    if move := Move.load(intent_file(places)):
        ref, (old, new) = move.head[1], move.commit
        lock = places.root / Git(places.root)("rev-parse", "--git-path", f"{ref}.lock")
        if _holds(lock, b"" if old == new else f"{new}\n".encode()):
            lock.unlink()
            if move.head[0] == ref:  # Git locks HEAD along with the branch that it names.
                (places.git_dir / "HEAD.lock").unlink(missing_ok=True)
    index_lock.unlink()


def _holds(lock: Path, content: bytes) -> bool:
    try:
        return lock.stat().st_size == len(content) and lock.read_bytes() == content
    except FileNotFoundError:
        return False


def run(
    places: Places, move: Move, index: ScratchIndex, expected: str, locked: int
) -> tuple[int, str]:
    """The mover's exit status and its complaint. `expected` is the real index's fingerprint."""
    move.save(index.file.with_name("move.json"))
    arguments = [places.root, places.git_dir, index.file, expected]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=[locked],
        start_new_session=True,
    ) as process:
        try:
            said = process.communicate()[1].decode(errors="replace").strip().removesuffix(".")
        finally:
            process.wait()  # Even after Ctrl+C, since it needs the prepared index to the end.
    return process.returncode, said or "the update was interrupted"


def _carry_out(places: Places, move: Move, index: ScratchIndex, expected: str) -> None:
    git, real = Git(places.root), places.git_dir / "index"
    with _index_locked(places), _ref_prepared(git, move):
        if fingerprint(real) != expected or head_of(places) != move.head[0]:
            raise _BusyError("another git command is at work")
        move.save(intent_file(places))
        written = differences(git, "diff-tree", *move.files)
        if written:
            index.git("read-tree", "-m", "-u", "--no-recurse-submodules", *move.files)
        if move.index != move.files:
            index.take(move.index[1], {*written, *differences(git, "diff-tree", *move.index)})
        if index.file.exists():
            index.file.replace(real)
    if move.head[0] != move.head[1]:
        git("symbolic-ref", "-m", move.reason, "HEAD", move.head[1])
    intent_file(places).unlink()


@contextmanager
def _index_locked(places: Places) -> Iterator[None]:
    lock = places.git_dir / "index.lock"
    try:
        stream = lock.open("xb", buffering=0)
    except FileExistsError:
        raise _BusyError(f"{lock} exists. If no git command is running, remove it") from None
    try:
        with stream:
            stream.write(_SIGNATURE)
        yield
    finally:
        lock.unlink()


@contextmanager
def _ref_prepared(git: Git, move: Move) -> Iterator[None]:
    """The ref is locked and has its old value. It gets its new one if the block succeeds."""
    ref, (old, new) = move.head[1], move.commit
    order = f"verify {ref} {old or ''}" if old == new else f"update {ref} {new} {old or ''}"
    with git.start("update-ref", "-m", move.reason, "--stdin") as process:
        assert process.stdin and process.stdout
        process.stdin.write(os.fsencode(f"start\n{order}\nprepare\n"))
        process.stdin.flush()
        if [process.stdout.readline() for _ in range(2)] != [b"start: ok\n", b"prepare: ok\n"]:
            raise _BusyError(os.fsdecode(process.communicate()[1]).strip())
        yield
        _, errors = process.communicate(b"commit\n")
    if process.returncode:
        raise GitError(os.fsdecode(errors).strip())


def _main(root: str, git_dir: str, prepared: str, expected: str) -> int:
    places, index = Places(Path(root), Path(git_dir)), ScratchIndex(Path(root), Path(prepared))
    move = Move.load(index.file.with_name("move.json"))
    assert move
    try:
        _carry_out(places, move, index, expected)
    except (_BusyError, GitError, OSError) as error:
        sys.stderr.write(str(error))
        return BUSY if isinstance(error, _BusyError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
