"""A checkout's private `.git`, which borrows the workspace's objects and shares nothing else."""

import os
import subprocess
from pathlib import Path

from coase.checkouts import disk
from coase.checkouts.files.ignores import LITTER
from coase.git.repository import Repository

_FOLDERS = ("", "refs", "info", "objects", "objects/info")
_CONFIG = b"""\
[core]
\trepositoryformatversion = 0
[user]
\tname = Coase
\temail = coase@localhost
[gc]
\tauto = 0
"""


class GitDir:
    """It has no index. The checkout's `git` makes one when first called: few commands call it."""

    def __init__(self, tree: Path, repository: Repository, copied: list[str]) -> None:
        self._folder = tree / ".git"
        self._made_for: tuple[str, str] | None = None
        self._as_made: list[disk.Stamp | None] = []
        self._files = {
            "config": _CONFIG,
            "packed-refs": tags(repository),  # Builds take their version from `git describe`.
            "info/exclude": LITTER + os.fsencode("".join(f"/{path}\n" for path in copied)),
            "objects/info/alternates": os.fsencode(repository.objects_dir) + b"\n",
        }
        if shallow := shallow_commits(repository):
            self._files["shallow"] = shallow

    def bring_to(self, commit: str, owner: str) -> None:
        """An owner finds it as they left it, stash and all, until their draft's base moves."""
        head = self._folder / "HEAD"
        if self._made_for == (commit, owner) and disk.status(head):
            return
        if self._stamps() != self._as_made:
            self._make()
        head.unlink(missing_ok=True)
        head.write_text(f"{commit}\n")
        self._made_for, self._as_made = (commit, owner), self._stamps()

    def _make(self) -> None:
        disk.remove(self._folder)
        for name in _FOLDERS:
            (self._folder / name).mkdir()
        for name, content in self._files.items():
            (self._folder / name).write_bytes(content)

    def _stamps(self) -> list[disk.Stamp | None]:
        found = (disk.status(self._folder / name) for name in (*_FOLDERS, *self._files))
        return [each and disk.stamp(each) for each in found]


def tags(repository: Repository) -> bytes:
    """In the form of `packed-refs`."""
    argv = ["git", "show-ref", "--tags"]
    return subprocess.run(argv, cwd=repository.root, capture_output=True).stdout


def shallow_commits(repository: Repository) -> bytes:
    listing = repository.objects_dir.parent / "shallow"
    return listing.read_bytes() if listing.exists() else b""


def object_folders(objects: Path) -> list[Path]:
    """The workspace's objects, and those that it borrows in turn."""
    folders = [objects]
    for folder in folders:
        listing = folder / "info/alternates"
        lines = listing.read_text().splitlines() if listing.is_file() else []
        found = [(folder / line).resolve() for line in lines if line and not line.startswith("#")]
        folders += [each for each in found if each not in folders and (each / "pack").is_dir()]
    return folders
