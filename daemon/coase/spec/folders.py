"""Chooses the files of a spec folder, and their order."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from coase.spec.contracts import DOCUMENT_SUFFIXES, MAIN_DOCUMENTS, is_contract

# Made by git, an operating system or Word, and never part of a spec.
_LITTER = re.compile(r"\.git(?:keep|ignore|attributes)?|\.DS_Store|Thumbs\.db|desktop\.ini|~\$.*")
# The names that Spec Kit, Kiro and OpenSpec use: what to build, and then how.
_FIRST = (*MAIN_DOCUMENTS, "contracts", "plan", "design")


def walk(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yields each file, and each folder that is not entered, with whether to read it."""
    inside = folder.resolve()
    for parent, folders, names in os.walk(folder, onerror=_raise):
        skipped = [name for name in folders if not _is_entered(Path(parent, name))]
        folders[:] = [name for name in folders if name not in skipped]
        for path in (Path(parent, name) for name in (*skipped, *names)):
            if not _LITTER.fullmatch(path.name):
                yield path, _is_read(path, inside)


def reading_order(path: Path) -> list[str]:
    """A sort key that puts a folder's introduction first, and `2-b` before `10-a`."""
    stem = "contracts" if is_contract(f"{path.parent.name}/{path.name}") else path.stem.lower()
    folders = (_rank(name) + name if name == "contracts" else name for name in path.parent.parts)
    names = [*folders, _rank(stem) + path.name]
    return [re.sub(r"\d+", lambda number: number[0].zfill(12), name.lower()) for name in names]


def _rank(name: str) -> str:
    """A prefix that sorts before any file's name."""
    return f"\0{_FIRST.index(name)}/" if name in _FIRST else ""


def _is_entered(folder: Path) -> bool:
    is_done = folder.parts[-2:] == ("changes", "archive")  # OpenSpec's finished changes.
    is_foreign = folder.name[0] == "." or folder.name == "node_modules"
    return not (is_done or is_foreign or folder.is_symlink())


def _is_read(path: Path, folder: Path) -> bool:
    if path.name[0] == "." or not path.is_file():
        return False
    # A link in a cloned folder must not send some other file of the user's to a model.
    if not (target := path.resolve()).is_relative_to(folder):
        return False
    name = target.relative_to(folder.parent).with_name(path.name).as_posix()
    return name.lower().endswith(DOCUMENT_SUFFIXES) or is_contract(name)


def _raise(error: OSError) -> None:
    raise error
