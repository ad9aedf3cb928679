"""Writes a checkout's files one by one, and tracks the changes that commands make to them.

This code runs outside the sandbox, in a folder that commands can rearrange. So it never follows a
symlink or writes through an existing file.
"""

import contextlib
import os
import posixpath
import stat
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts import disk
from coase.checkouts.ecosystems.registry import ECOSYSTEMS
from coase.checkouts.files.ignores import CheckoutIgnores, is_build_output, is_rule_file
from coase.checkouts.files.inotify import InotifyWatcher
from coase.records.errors import CoaseError
from coase.records.files import EXECUTABLE, SUBMODULE, SYMLINK, File

MAX_FILE_BYTES = 10 << 20
_BYTECODE_FOLDERS = [pair for each in ECOSYSTEMS for pair in each.bytecode_folders.items()]


class CheckoutTree:
    def __init__(self, root: Path, watch: InotifyWatcher) -> None:
        self._root = root
        self._watch = watch
        self._stamps: dict[str, disk.Stamp] = {}
        self._file_counts: Counter[str] = Counter()  # How many files were put below each folder.
        self._changed: set[str] = set()
        self._ignored: dict[str, disk.Stamp] = {}
        self._newly_ignored: set[str] = set()
        self._unwatched = {""}
        self._real_folders = {""}  # Seen to be folders, not symlinks, since a command last ran.

    def adopt(self, path: str, file: File | None) -> None:
        """Like `put`, but leaves an equal file untouched, so builds from it stay up to date."""
        if file and self.read(path, len(file.content)) == file:
            self._forget(path)
            self._remember(path)
        else:
            self.put(path, file)

    def put(self, path: str, file: File | None) -> None:
        if ".." in path.split("/"):  # Git would never check out such a commit, but can store one.
            raise CoaseError(f"`{path}` leads out of the repository. Remove it from the commit.")
        folder = posixpath.dirname(path)
        self._forget(path)
        if self._is_folder(folder):
            self._drop_bytecode(path)
            may_be_folder = file is None or file.mode == SUBMODULE
            if not (may_be_folder and self._file_counts[path] and self._is_folder(path)):
                self._remove(path)
        if file is None:
            self._prune(folder)
        elif file.mode == SUBMODULE:
            self._make_folder(path)
        else:
            self._make_folder(folder)
            _write(self._root / path, file)
            self._remember(path)

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> File | None:
        if not self._is_folder(posixpath.dirname(path)):
            return None
        return disk.read(f"{self._root}/{path}", limit)

    def size(self, path: str) -> int:
        found = self._status(path)
        return found.st_size if found and stat.S_ISREG(found.st_mode) else 0

    def changes(self) -> set[str]:
        """Returns the written paths that may have changed, and new files that are not ignored."""
        self._real_folders = {""}
        self._root.chmod(0o755)
        touched = self._watch.touched() | self._unwatched
        self._unwatched = set()
        if any(map(is_rule_file, touched)):
            touched = {""}
        tops = [path for path in touched if touched.isdisjoint(_parents(path))]
        found = self._scan(tops)
        below = tuple(top and top + "/" for top in tops if not top or self._file_counts[top])
        expected = [path for path in self._stamps if path.startswith(below)] if below else []
        self._changed.update(
            path for path in (*tops, *expected, *found) if found.get(path) != self._stamps.get(path)
        )
        return set(self._changed)

    def take_ignored(self) -> set[str]:
        """Returns the ignored files that `changes` has found written since the last call.

        The usual build output, and the contents of ignored folders, are not among them.
        """
        written, self._newly_ignored = self._newly_ignored, set()
        return written

    def _scan(self, tops: list[str]) -> dict[str, disk.Stamp]:
        ignores = CheckoutIgnores(self.read)
        stamps = {}
        pending = list(tops)
        while pending:
            path = pending.pop()
            if path == ".git" or (found := self._status(path)) is None:
                continue
            if not stat.S_ISDIR(found.st_mode):
                if path in self._stamps or not ignores.file(path):
                    stamps[path] = disk.stamp(found)
                elif not (is_build_output(path) or ignores.folder(posixpath.dirname(path))):
                    self._note_ignored(path, disk.stamp(found))
            elif self._is_folder(path) and (self._file_counts[path] or not ignores.folder(path)):
                self._watch.add(path)
                prefix = path and path + "/"
                pending += (prefix + entry.name for entry in (self._root / path).iterdir())
        return stamps

    def _note_ignored(self, path: str, stamp: disk.Stamp) -> None:
        if self._ignored.get(path) != stamp:
            self._ignored[path] = stamp
            self._newly_ignored.add(path)

    def _status(self, path: str) -> os.stat_result | None:
        reachable = self._is_folder(path.rpartition("/")[0])
        return disk.status(f"{self._root}/{path}") if reachable else None

    def _is_folder(self, path: str) -> bool:
        if path not in self._real_folders:
            found = self._status(path)
            if not found or not stat.S_ISDIR(found.st_mode):
                return False
            if found.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                (self._root / path).chmod(found.st_mode | stat.S_IRWXU)
            self._real_folders.add(path)
        return True

    def _make_folder(self, path: str) -> None:
        if not self._is_folder(path):
            self._make_folder(posixpath.dirname(path))
            self._remove(path)
            (self._root / path).mkdir()

    def _remove(self, path: str) -> None:
        disk.remove(f"{self._root}/{path}")
        if path in self._real_folders:
            self._real_folders = {""}

    def _prune(self, folder: str) -> None:
        """Removes empty folders, which Python would import as packages."""
        with contextlib.suppress(OSError):
            while folder and self._is_folder(folder):
                (self._root / folder).rmdir()
                self._real_folders.discard(folder)
                folder = posixpath.dirname(folder)

    def _drop_bytecode(self, path: str) -> None:
        folder, name = posixpath.split(path)
        for suffix, cache_name in _BYTECODE_FOLDERS:
            cache = posixpath.join(folder, cache_name)
            if name.endswith(suffix) and self._is_folder(cache):
                for compiled in (self._root / cache).iterdir():
                    if compiled.name.startswith(name.removesuffix(suffix) + "."):
                        disk.remove(compiled)
                self._prune(cache)

    def _remember(self, path: str) -> None:
        self._stamps[path] = disk.stamp(os.lstat(f"{self._root}/{path}"))
        for folder in _parents(path):
            if not self._file_counts[folder]:  # An ignored folder is not watched until now.
                self._unwatched.add(folder)
            self._file_counts[folder] += 1

    def _forget(self, path: str) -> None:
        self._changed.discard(path)
        if self._stamps.pop(path, None):
            self._file_counts.subtract(_parents(path))


def _write(path: Path, file: File) -> None:
    if file.mode == SYMLINK:
        path.symlink_to(os.fsdecode(file.content))
        return
    permissions = 0o777 if file.mode == EXECUTABLE else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as stream:
        stream.write(file.content)
    # The kernel's timestamps are coarse, so make and cargo could think this file no newer than
    # the previous build, and a quick edit right after this could leave its stamp unchanged.
    now = time.time_ns()
    os.utime(path, ns=(now, now))


def _parents(path: str) -> Iterator[str]:
    """Yields each folder that contains the path, up to the root, which is ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path
