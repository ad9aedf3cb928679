"""Reading and removing what a command left behind, which may be anything."""

import contextlib
import os
import shutil
import stat
import subprocess
from pathlib import Path

from coase.records.files import EXECUTABLE, REGULAR, SYMLINK, File

Stamp = tuple[int, ...]


def stamp(found: os.stat_result) -> Stamp:
    """Differs once the file has been changed or replaced."""
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def status(path: str | Path) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def read(path: str | Path, limit: float) -> File | None:
    """None for a folder, a pipe or a file over the limit. A symlink is not followed."""
    found = status(path)
    if found and stat.S_ISLNK(found.st_mode):
        return File(os.readlink(os.fsencode(path)), SYMLINK)  # noqa: PTH115 (Path would tidy it)
    if not found or not stat.S_ISREG(found.st_mode) or found.st_size > limit:
        return None
    if not found.st_mode & stat.S_IRUSR:
        Path(path).chmod(found.st_mode | stat.S_IRUSR)
    return File(Path(path).read_bytes(), EXECUTABLE if found.st_mode & stat.S_IXUSR else REGULAR)


def size(folder: Path) -> int:
    """Package managers link their files, so each is counted once."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                found = Path(parent, name).lstat()
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())


def remove(path: str | Path) -> None:
    """Remove whatever is there. A symlink is not followed."""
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
