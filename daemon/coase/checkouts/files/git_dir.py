"""A checkout's private `.git`, which shares at most its objects with the workspace."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from coase.checkouts import disk
from coase.checkouts.files.ignores import ALWAYS_IGNORED
from coase.git.porcelain import Git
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
_SHIM = """\
if [ ! -e {git_dir}/index ]; then
    GIT_INDEX_FILE={git_dir}/index.$$ {git} --git-dir={git_dir} read-tree HEAD 2>/dev/null &&
        mv {git_dir}/index.$$ {git_dir}/index
fi
exec {git} "$@"
"""


@dataclass(frozen=True)
class History:
    """The part of the repository that git shows in a checkout."""

    objects: Path
    tags: bytes
    shallow: bytes

    @classmethod
    def of(cls, repository: Repository) -> "History":
        return cls(repository.objects_dir, tags(repository), shallow_commits(repository))

    @classmethod
    def up_to(cls, repository: Repository, commit: str, objects: Path) -> "History":
        """Copies one commit's files, and its ancestors without theirs, to the folder `objects`."""
        git = Git(repository.root)
        ids = git.output("rev-list", commit, "--")
        ids += git.output("rev-list", "--objects", "--no-object-names", f"{commit}^{{tree}}", "--")
        disk.remove(objects)
        (objects / "pack").mkdir(parents=True)
        pack = git.output("pack-objects", "--quiet", "--include-tag", "--stdout", input=ids)
        (objects / "pack/base.pack").write_bytes(pack)
        git("index-pack", str(objects / "pack/base.pack"))
        listed = ("--format=%(objectname) %(refname)", f"--merged={commit}", "refs/tags")
        return cls(objects, git.output("for-each-ref", *listed), shallow_commits(repository))


class GitDir:
    """Has no index until a command calls `git`, because few commands do: see `git_shim`."""

    def __init__(self, tree: Path, history: History, copied: list[str]) -> None:
        self._folder = tree / ".git"
        self._synced_for: tuple[str, str] | None = None
        self._clean_stamps: list[disk.Stamp | None] = []
        ignored = [*ALWAYS_IGNORED, *(f"/{path}" for path in copied)]
        self._files = {
            "config": _CONFIG,
            "packed-refs": history.tags,  # Builds take their version from `git describe`.
            "info/exclude": os.fsencode("\n".join(ignored) + "\n"),
            "objects/info/alternates": os.fsencode(history.objects) + b"\n",
        }
        if history.shallow:
            self._files["shallow"] = history.shallow

    def sync(self, commit: str, owner: str) -> None:
        """Resets the folder, unless the owner and commit are the same: a stash then survives."""
        head = self._folder / "HEAD"
        if self._synced_for == (commit, owner) and disk.status(head):
            return
        if self._stamps() != self._clean_stamps:
            disk.remove(self._folder)
            for name in _FOLDERS:
                (self._folder / name).mkdir()
            for name, content in self._files.items():
                (self._folder / name).write_bytes(content)
        head.unlink(missing_ok=True)
        head.write_text(f"{commit}\n")
        self._synced_for, self._clean_stamps = (commit, owner), self._stamps()

    def _stamps(self) -> list[disk.Stamp | None]:
        found = (disk.status(self._folder / name) for name in (*_FOLDERS, *self._files))
        return [each and disk.stamp(each) for each in found]


def git_shim(git: str, tree: Path) -> str:
    """Returns a shell script that runs git, after creating the checkout's index if it has none."""
    return _SHIM.format(git=shlex.quote(git), git_dir=shlex.quote(str(tree / ".git")))


def tags(repository: Repository) -> bytes:
    """Lists the tags in the format of `packed-refs`."""
    argv = ["git", "show-ref", "--tags"]
    return subprocess.run(argv, cwd=repository.root, capture_output=True).stdout


def shallow_commits(repository: Repository) -> bytes:
    listing = repository.objects_dir.parent / "shallow"
    return listing.read_bytes() if listing.exists() else b""


def object_folders(objects: Path) -> list[Path]:
    """Lists the workspace's object folder and, recursively, its alternates."""
    folders = [objects]
    for folder in folders:
        listing = folder / "info/alternates"
        lines = listing.read_text().splitlines() if listing.is_file() else []
        found = [(folder / line).resolve() for line in lines if line and not line.startswith("#")]
        folders += [each for each in found if each not in folders and (each / "pack").is_dir()]
    return folders
