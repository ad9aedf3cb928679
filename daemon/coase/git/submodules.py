"""Finds the submodules that the user has not fetched. A checkout has an empty folder for each."""

from collections.abc import Iterator
from pathlib import Path

from coase.git.porcelain import Git
from coase.records.files import SUBMODULE


def submodule_warning(root: Path, commit: str) -> str | None:
    """Says which submodules of this commit are missing, and how to get them."""
    if not (missing := ", ".join(_missing_submodules(root, commit))):
        return None
    return (
        f"These submodules are not initialised, so checkouts lack their files: {missing}. "
        "Run `git submodule update --init --recursive`."
    )


def _missing_submodules(root: Path, commit: str) -> Iterator[str]:
    for entry in (Git(root).try_run("ls-tree", "-r", "-z", commit) or "").split("\0"):
        if entry.startswith(f"{SUBMODULE:o} "):
            details, _, path = entry.partition("\t")
            folder, pinned = root / path, details.split()[-1]
            if (folder / ".git").exists() and Git(folder).try_run("cat-file", "-t", pinned):
                yield from (f"{path}/{each}" for each in _missing_submodules(folder, pinned))
            else:
                yield path
