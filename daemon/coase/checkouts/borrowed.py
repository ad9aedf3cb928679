"""Files that a checkout needs and no commit holds: submodules, LFS objects and `run.copy`.

They come from the user's workspace, and never go back into a draft.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts import disk
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from coase.records.files import SUBMODULE, File
from coase.records.paths import matches

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\noid sha256:([0-9a-f]{64})\r?\n")


def submodule_files(folder: Path, commit: str) -> Iterator[tuple[str, File]]:
    """Nothing, as in a plain clone, if the user has not fetched that commit of the submodule."""
    if not (folder / ".git").exists():
        return
    try:
        repository = Repository(folder)
        snapshot = repository.snapshot(commit)
    except CoaseError:
        return
    for path in snapshot.paths():
        if (file := snapshot.file(path)) and file.mode == SUBMODULE:
            inner = submodule_files(folder / path, file.content.decode())
            yield from ((f"{path}/{name}", each) for name, each in inner)
        elif file:
            yield path, lfs_object(repository, file) or file


def is_lfs_pointer(file: File | None) -> bool:
    return bool(file and _LFS_POINTER.match(file.content))


def lfs_object(repository: Repository, file: File) -> File | None:
    """What an LFS pointer stands for, if the user has fetched it. This needs no git-lfs."""
    if not (pointer := _LFS_POINTER.match(file.content)):
        return None
    name = pointer[1].decode()
    stored = repository.objects_dir.parent / "lfs/objects" / name[:2] / name[2:4] / name
    return File(stored.read_bytes(), file.mode) if stored.is_file() else None


def copied_files(workspace: Path, globs: tuple[str, ...]) -> dict[str, File]:
    """Only untracked files, so that a cloned symlink cannot lead this out of the workspace."""
    if not globs:
        return {}
    listed = subprocess.run(
        ["git", "ls-files", "--others", "-z"], cwd=workspace, capture_output=True, check=False
    )
    paths = [path for path in os.fsdecode(listed.stdout).split("\0") if matches(path, globs)]
    files = {path: disk.read(os.path.realpath(workspace / path), float("inf")) for path in paths}
    return {path: file for path, file in files.items() if file}
