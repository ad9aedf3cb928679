"""The files that trials start from, and those that are held out from them."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from coase.checkouts import disk
from coase.config.places import Places
from coase.evals.suite import Suite
from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from coase.records.files import EXECUTABLE, REGULAR, File

Files = dict[str, File]

_LITTER = ("__pycache__", ".pytest_cache", ".git")


def starting_files(suite: Suite, secret: Sequence[Path]) -> Files:
    """One revision's files, or a plain folder's, without any that lie in a `secret` place."""
    if suite.config.repository is None:
        return {}
    root = suite.locate(suite.config.repository)
    if not root.is_dir():
        raise CoaseError(f"{suite.path}: `repository` should be a folder, and {root} is none.")

    def shown(paths: Iterable[str]) -> list[str]:
        return [each for each in paths if not any(map((root / each).is_relative_to, secret))]

    if suite.config.revision or (root / ".git").exists():
        snapshot = Repository(root).snapshot(suite.config.revision or "HEAD")
        return {path: file for path in shown(snapshot.paths()) if (file := snapshot.file(path))}
    found = ((path, disk.read(root / path, float("inf"))) for path in shown(_unignored(root)))
    return {path: file for path, file in found if file}


def held_out_files(suite: Suite) -> Files:
    """By the paths that they get in a checkout: below a folder with the name of their own."""
    folder, files = suite.held_out, {}
    for above, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [each for each in folders if each not in _LITTER]
        for path in filter(Path.is_file, (Path(above, name) for name in names)):
            mode = EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR
            files[str(path.relative_to(folder.parent))] = File(path.read_bytes(), mode)
    if not files:
        raise CoaseError(f"{suite.path}: `grader.folder` should hold files, and {folder} has none.")
    return files


def make_workspace(root: Path, files: Files) -> Places:
    """A repository of one commit, since agents can read every object in theirs."""
    disk.remove(root)
    root.mkdir(parents=True)
    git = Git(root)
    git("init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1")
    Repository(root).commit(None, files, "Start", "refs/heads/main")
    git("reset", "--quiet", "--hard")
    return Places.around(root)


def digest(files: Files, *terms: object) -> str:
    summed = hashlib.sha256(ascii(terms).encode())
    for path, file in sorted(files.items()):
        summed.update(ascii((path, file.mode, len(file.content))).encode() + file.content)
    return summed.hexdigest()[:16]


def _unignored(folder: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as git_dir:
        Git(Path(git_dir))("init", "--quiet", "--bare", "--template=")
        git = Git(folder).with_environment(GIT_DIR=git_dir, GIT_WORK_TREE=str(folder))
        return git.fields("ls-files", "--others", "--exclude-standard")
