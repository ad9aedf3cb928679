"""Reads a suite's starting files and held-out files, and creates the workspaces of trials."""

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

_SKIPPED_FOLDERS = ("__pycache__", ".pytest_cache", ".git")


def starting_files(suite: Suite, hidden: Sequence[Path]) -> Files:
    """The files of a revision or of a plain folder, except those under a `hidden` path."""
    if suite.config.repository is None:
        return {}
    root = suite.locate(suite.config.repository)
    if not root.is_dir():
        raise CoaseError(f"{suite.path}: `repository` should be a folder, and {root} is none.")

    def visible(paths: Iterable[str]) -> list[str]:
        return [each for each in paths if not any(map((root / each).is_relative_to, hidden))]

    if suite.config.revision or (root / ".git").exists():
        snapshot = Repository(root).snapshot(suite.config.revision or "HEAD")
        return {path: file for path in visible(snapshot.paths()) if (file := snapshot.file(path))}
    found = ((path, disk.read(root / path, float("inf"))) for path in visible(_unignored(root)))
    return {path: file for path, file in found if file}


def held_out_files(suite: Suite) -> Files:
    """The grader's files, by their paths in a checkout, which start with the folder's name."""
    folder, files = suite.held_out, {}
    for above, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [each for each in folders if each not in _SKIPPED_FOLDERS]
        for path in filter(Path.is_file, (Path(above, name) for name in names)):
            mode = EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR
            files[str(path.relative_to(folder.parent))] = File(path.read_bytes(), mode)
    if not files:
        raise CoaseError(f"{suite.path}: `grader.folder` should hold files, and {folder} has none.")
    return files


def make_workspace(root: Path, files: Files) -> Places:
    """Create a repository with a single commit, since agents can read every object in it."""
    disk.remove(root)
    root.mkdir(parents=True)
    git = Git(root)
    git("init", "--quiet", "--template=", "--initial-branch=main", "--object-format=sha1")
    Repository(root).commit(None, files, "Start", "refs/heads/main")
    git("reset", "--quiet", "--hard")
    return Places.around(root)


def digest(files: Files, *extras: object) -> str:
    hasher = hashlib.sha256(ascii(extras).encode())
    for path, file in sorted(files.items()):
        hasher.update(ascii((path, file.mode, len(file.content))).encode() + file.content)
    return hasher.hexdigest()[:16]


def _unignored(folder: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as git_dir:
        Git(Path(git_dir))("init", "--quiet", "--bare", "--template=")
        git = Git(folder).with_environment(GIT_DIR=git_dir, GIT_WORK_TREE=str(folder))
        return git.fields("ls-files", "--others", "--exclude-standard")
