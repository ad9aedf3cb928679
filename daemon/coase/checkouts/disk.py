"""Reads and removes files that may be of any type, unreadable or missing."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from coase.records.files import EXECUTABLE, REGULAR, SYMLINK, File

Stamp = tuple[int, ...]


def stamp(found: os.stat_result) -> Stamp:
    """Returns a value that changes whenever the file is modified or replaced."""
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def status(path: str | Path) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def read(path: str | Path, limit: float) -> File | None:
    """Reads a file or symlink. Returns None for a folder, a pipe or a file over the limit."""
    found = status(path)
    if found and stat.S_ISLNK(found.st_mode):
        return File(os.readlink(os.fsencode(path)), SYMLINK)  # noqa: PTH115 (Path would normalise it)
    if not found or not stat.S_ISREG(found.st_mode) or found.st_size > limit:
        return None
    if not found.st_mode & stat.S_IRUSR:
        Path(path).chmod(found.st_mode | stat.S_IRUSR)
    return File(Path(path).read_bytes(), EXECUTABLE if found.st_mode & stat.S_IXUSR else REGULAR)


def read_text(file: Path) -> str:
    """Reads a settings file, which counts as empty if it cannot be read."""
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""


def local_paths(value: str) -> Iterator[Path]:
    """Finds the absolute paths and `file:` URLs in the value of a setting."""
    is_one_path = value.startswith("/") and "," not in value
    for word in [value] if is_one_path else re.split(r"[\s,]", value):
        if word.startswith("file:///"):
            # A local package index links to files beside it.
            path = Path(unquote(word.removeprefix("file://")))
            yield path.parent if path.name == "simple" else path
        elif word.startswith("/"):
            yield Path(word)


def size(folder: Path) -> int:
    """Sums the file sizes. Hard links, which package managers create, are counted once."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            if found := status(Path(parent, name)):
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())


def remove(path: str | Path) -> None:
    """Removes a file, symlink or folder, if it exists. A symlink is not followed."""
    if (found := status(path)) is None:
        return
    if not stat.S_ISDIR(found.st_mode):
        Path(path).unlink()
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):  # It holds a read-only folder, or is very deep.
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        subprocess.run(["rm", "-rf", path], capture_output=True)
