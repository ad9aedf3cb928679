"""Reads commits, submodules, LFS objects and `run.copy` files from the user's workspace.

Files that are in no commit never go back into a draft.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts import disk
from coase.git.attributes import lfs_object_name
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import SUBMODULE, File
from coase.records.paths import matches


class WorkspaceSource:
    """A workspace on this machine, or one of its submodules."""

    def __init__(self, root: Path) -> None:
        self.repository = Repository(root)

    def snapshot(self, commit: str) -> CommitSnapshot:
        self.repository.close_deleted_packs()  # The daemon merges packs as a run goes on.
        return self.repository.snapshot(commit)

    def submodule(self, path: str) -> "WorkspaceSource":
        """Opens a submodule. Raises `CoaseError` if the user has not fetched it."""
        return WorkspaceSource(self.repository.root / path)

    def lfs_path(self, name: str) -> Path:
        return self.repository.objects_dir.parent / "lfs/objects" / name[:2] / name[2:4] / name

    def copied_files(self, globs: tuple[str, ...]) -> dict[str, File]:
        """Reads only untracked files, so a committed symlink cannot lead out of the workspace."""
        if not globs:
            return {}
        root = self.repository.root
        found = subprocess.run(["git", "ls-files", "--others", "-z"], cwd=root, capture_output=True)
        paths = [path for path in os.fsdecode(found.stdout).split("\0") if matches(path, globs)]
        files = {path: disk.read(os.path.realpath(root / path), float("inf")) for path in paths}
        return {path: file for path, file in files.items() if file}

    def submodule_files(self, folder: str, commit: str) -> Iterator[tuple[str, File]]:
        """Yields a submodule's files. As in a plain clone, an unfetched commit has none."""
        try:
            submodule = self.submodule(folder)
            snapshot = submodule.snapshot(commit)
        except CoaseError:
            return
        for path in snapshot.paths():
            if (file := snapshot.file(path)) and file.mode == SUBMODULE:
                inner = submodule.submodule_files(path, file.content.decode())
                yield from ((f"{path}/{name}", each) for name, each in inner)
            elif file:
                yield path, submodule.lfs_object(file) or file

    def lfs_object(self, file: File) -> File | None:
        """Resolves an LFS pointer, if the user has fetched its object. Needs no git-lfs."""
        if not (name := lfs_object_name(file)):
            return None
        stored = self.lfs_path(name)
        return File(stored.read_bytes(), file.mode) if stored.is_file() else None
