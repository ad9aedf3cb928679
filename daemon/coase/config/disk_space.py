"""Detects a full disk, which otherwise shows up as many unrelated errors."""

import os
from pathlib import Path

from coase.records.errors import CoaseError

_MIN_FREE_BYTES = 2**20


def is_disk_full(folder: Path, least: int = _MIN_FREE_BYTES) -> bool:
    """Whether the folder's disk has fewer than `least` bytes free, or no free inodes."""
    stats = os.statvfs(next(each for each in (folder, *folder.parents) if each.exists()))
    # A file system that does not count blocks or inodes reports a total of zero.
    out_of_blocks = stats.f_blocks > 0 and stats.f_bavail * stats.f_frsize < least
    return out_of_blocks or (stats.f_files > 0 and stats.f_favail == 0)


def disk_full_message(folder: Path) -> str:
    return f"The disk that holds {folder} is full"


def require_disk_space(*folders: Path) -> None:
    for folder in folders:
        if is_disk_full(folder):
            raise CoaseError(f"{disk_full_message(folder)}. Free some space, and try again.")
