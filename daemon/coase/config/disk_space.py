"""Telling a full disk from the many faults that it passes for."""

import os
from pathlib import Path

from coase.records.errors import CoaseError

_NO_ROOM = 2**20


def is_disk_full(folder: Path, least: int = _NO_ROOM) -> bool:
    """Whether its disk has under this many bytes left, or no room for another file."""
    found = os.statvfs(next(each for each in (folder, *folder.parents) if each.exists()))
    # A file system that does not count its blocks or its files reports none of them.
    out_of_blocks = found.f_blocks > 0 and found.f_bavail * found.f_frsize < least
    return out_of_blocks or (found.f_files > 0 and found.f_favail == 0)


def disk_full_message(folder: Path) -> str:
    return f"The disk that holds {folder} is full"


def require_disk_space(*folders: Path) -> None:
    for folder in folders:
        if is_disk_full(folder):
            raise CoaseError(f"{disk_full_message(folder)}. Free some space, and try again.")
