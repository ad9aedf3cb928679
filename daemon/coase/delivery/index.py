"""A scratch copy of the user's index, to read files through git's filters and to prepare a move."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from coase.config.places import Places
from coase.git.porcelain import Git, nul_terminated
from coase.records.paths import folders_above

SCRATCH_PREFIX = "index-"
ABSENT = "000000"
GITLINK = "160000"


class DiffEntry(NamedTuple):
    old_mode: str
    new_mode: str
    old_id: str


def differences(git: Git, command: str, *arguments: str) -> dict[str, DiffEntry]:
    """The entries that `diff-tree` or `diff-index` reports, by path."""
    fields = git.fields(command, "-r", "--no-renames", "--ignore-submodules=none", *arguments, "--")
    return {
        path: DiffEntry(*record.removeprefix(":").split()[:3])
        for record, path in zip(fields[::2], fields[1::2], strict=True)
    }


class ScratchIndex:
    def __init__(self, root: Path, file: Path) -> None:
        self.file = file
        self.git = Git(root).with_environment(GIT_INDEX_FILE=str(file))

    def differences(self, tree: str) -> dict[str, DiffEntry]:
        """Compare the index with a tree, which is the old side of each entry."""
        return differences(self.git, "diff-index", "--cached", "--ita-invisible-in-index", tree)

    def differing_from_all(self, paths: Collection[str], *trees: str) -> set[str]:
        """The paths at which the index agrees with none of these trees."""
        found = set(paths)
        for tree in dict.fromkeys(trees):
            if found:
                found &= self.differences(tree).keys()
        return found

    def stage_from_disk(self, paths: Collection[str]) -> None:
        """Stage these paths as they are on disk, whether tracked, ignored or missing."""
        root = self.git.root
        displaced = {path for path in paths if _is_folder(root / path) or _file_above(root, path)}
        self._update(displaced, "--force-remove")
        options = ("--add", "--remove", "--replace", "--ignore-skip-worktree-entries")
        self._update(set(paths) - displaced, *options)

    def stage_from_tree(self, tree: str, paths: Collection[str]) -> None:
        """Stage these paths as they are in a tree."""
        found = self.differences(tree) if paths else {}
        lines = [f"{d.old_mode} {d.old_id}\t{path}" for path, d in found.items() if path in paths]
        if lines:  # Sorting puts removals first, so that a file can take a folder's place.
            self.git("update-index", "-z", "--index-info", input=nul_terminated(sorted(lines)))

    def _update(self, paths: Collection[str], *options: str) -> None:
        if paths:
            self.git("update-index", *options, "-z", "--stdin", input=nul_terminated(sorted(paths)))


@contextmanager
def copied_index(places: Places) -> Iterator[ScratchIndex]:
    places.state.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=places.state) as folder:
        index = ScratchIndex(places.root, Path(folder, "index"))
        # Git trusts an entry only if it is older than the index, so the copy keeps its mtime.
        with suppress(FileNotFoundError), (places.git_dir / "index").open("rb") as original:
            with index.file.open("wb") as copy:
                shutil.copyfileobj(original, copy)
            written = os.fstat(original.fileno()).st_mtime_ns
            os.utime(index.file, ns=(written, written))
        yield index


def obstacles(root: Path, path: str) -> Iterator[str]:
    """Files that prevent creating `path`: one in place of a parent, or any in a folder there."""
    if above := _file_above(root, path):
        yield above
    elif _is_folder(root / path):
        for entry in (root / path).iterdir():
            inner = f"{path}/{entry.name}"
            yield from obstacles(root, inner) if _is_folder(entry) else [inner]


def _file_above(root: Path, path: str) -> str | None:
    for above in reversed(list(folders_above(path))):
        if not _is_folder(root / above):
            return above if os.path.lexists(root / above) else None
    return None


def _is_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except OSError:
        return False
