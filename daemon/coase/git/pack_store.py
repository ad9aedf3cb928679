"""Writes packs durably, protects new ones from `git gc`, and merges them to keep them few."""

import contextlib
import os
import subprocess
import tempfile
import threading
import time
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

from coase.git.pack import PackBuilder, read_index_ids

_PACKS_PER_MERGE = 16
_FINAL_MERGE_BYTES = 64 * 1024 * 1024
_NICENESS = 10  # No landing waits for a merge of packs.
_KEEP_FILE_TEXT = "Coase is about to move {ref}\n"
_STALE_GC_SECONDS = 3600  # An older `gc.pid` was left by a `git gc` that died.


class PackStore:
    """A repository's pack folder. Packs that other programs wrote are never touched."""

    def __init__(self, objects_dir: Path) -> None:
        self._folder = objects_dir / "pack"
        self._git_dir = objects_dir.parent
        self._lock = threading.Lock()
        self._generations: dict[str, int] = {}
        """How many merges each of our unpinned packs has been through."""

    def write(self, pack: PackBuilder, ref: str) -> str:
        """Write a pack to disk and return its name.

        A `.keep` file pins the pack until `ref` reaches it, or `git gc --prune=now` would drop it.
        """
        name, content, index = pack.encode()
        self._folder.mkdir(exist_ok=True)
        self._path(name, "keep").write_bytes(_KEEP_FILE_TEXT.format(ref=ref).encode())
        self._write(self._path(name, "pack"), content)
        self._write(self._path(name, "idx"), index)  # Last, since readers find a pack by its index.
        self._sync_folder()
        return name

    def unpin(self, name: str) -> None:
        self._path(name, "keep").unlink(missing_ok=True)
        with self._lock:
            self._generations[name] = 0

    def unpin_all(self, ref: str) -> None:
        """Remove the pins that a crash left."""
        for path in self._folder.glob("pack-*.keep"):
            with contextlib.suppress(FileNotFoundError):
                if path.read_bytes() == _KEEP_FILE_TEXT.format(ref=ref).encode():
                    self.unpin(path.stem)

    def full_generation(self) -> list[str]:
        """The packs of a generation that has enough to merge. Empty if none has."""
        by_generation: dict[int, list[str]] = {}
        with self._lock:
            for name, generation in self._generations.items():
                by_generation.setdefault(generation, []).append(name)
        return next((each for each in by_generation.values() if len(each) >= _PACKS_PER_MERGE), [])

    def consolidate(self) -> None:
        """Merge each full generation into one pack, so that their number grows logarithmically."""
        while (due := self.full_generation()) and not self._gc_is_running():
            self._merge(due)

    def merge_smallest(self) -> None:
        """Merge the smallest packs into one, up to a total size that is quick to copy."""
        with self._lock:
            names = list(self._generations)
        sizes = {name: self._size(name) for name in names}
        names.sort(key=sizes.__getitem__)
        fitting = bisect_right(list(accumulate(map(sizes.__getitem__, names))), _FINAL_MERGE_BYTES)
        if fitting > 1 and not self._gc_is_running():
            self._merge(names[:fitting])

    def _size(self, name: str) -> int:
        try:
            return self._path(name, "pack").stat().st_size
        except FileNotFoundError:  # `git gc` removed it.
            return 0

    def _merge(self, names: list[str]) -> None:
        """Replace the packs with one. A failure costs only speed: they stay until `git gc` runs."""
        with self._lock:
            generation = max(self._generations.pop(name, 0) for name in names)
        try:
            names = self._removable(names)
            if len(names) < 2:
                return
            with tempfile.TemporaryFile() as ids:  # A long run has too many ids to hold in memory.
                for name in names:
                    with self._path(name, "idx").open("rb") as index:
                        ids.writelines(read_index_ids(index))
                ids.seek(0)
                merged = self._pack_objects(ids)
            self._sync_folder()
        except (OSError, subprocess.CalledProcessError):
            return
        for name in set(names) - {merged}:
            for suffix in ("idx", "pack", "rev"):
                self._path(name, suffix).unlink(missing_ok=True)
        with self._lock:
            self._generations[merged] = generation + 1

    def _removable(self, names: list[str]) -> list[str]:
        """Leave out the packs that `git gc` removed or that `git maintenance` has indexed."""
        indexes = [*self._folder.glob("multi-pack-index"), *self._folder.glob("*.d/*.midx")]
        indexed = b"".join(path.read_bytes() for path in indexes)
        return [n for n in names if self._path(n, "idx").exists() and n.encode() not in indexed]

    def _pack_objects(self, ids: BinaryIO) -> str:
        command = ["git", f"--git-dir={self._git_dir}", "-c", "pack.packSizeLimit=0"]
        command += ["-c", "core.fsync=pack,pack-metadata", "-c", "pack.indexVersion=2"]
        # With no window, git copies each object as it is stored and searches for no deltas.
        command += ["pack-objects", "--quiet", "--window=0", "--delta-base-offset"]
        environment = {key: value for key, value in os.environ.items() if key[:4] != "GIT_"}
        with subprocess.Popen(
            [*command, self._folder / "pack"],
            stdin=ids,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        ) as git:
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, git.pid, _NICENESS)
            checksum = git.communicate()[0].decode().strip()
        if git.returncode:
            raise subprocess.CalledProcessError(git.returncode, command)
        return f"pack-{checksum}"

    def _gc_is_running(self) -> bool:
        """`git gc` can fail if a pack is deleted while it is reading."""
        try:
            return time.time() - (self._git_dir / "gc.pid").stat().st_mtime < _STALE_GC_SECONDS
        except FileNotFoundError:
            return False

    def _write(self, path: Path, content: bytes) -> None:
        # Not named `tmp_*`, since `git gc --prune=now` deletes those while they are being written.
        descriptor, name = tempfile.mkstemp(prefix="coase-", suffix=".tmp", dir=self._folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fchmod(descriptor, 0o444)
                os.fsync(descriptor)
            Path(name).replace(path)
        except OSError:
            Path(name).unlink(missing_ok=True)
            raise

    def _sync_folder(self) -> None:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{name}.{suffix}"
