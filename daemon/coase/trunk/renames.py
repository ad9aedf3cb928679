"""Detects renames by comparing a deleted file with the added ones."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

from coase.records.files import File

_MIN_SIMILARITY = 0.6  # Git uses 0.5, but a wrong guess here would misplace an edit.


def find_rename(path: str, old: File, added: Mapping[str, File]) -> str | None:
    """The added path that `old` was renamed to. None if there is no match, or no single one."""
    if not old.content.strip():
        return None
    found = [name for name, file in added.items() if file.content == old.content]
    if not found:
        lines = Counter(old.content.splitlines(keepends=True))
        found = [name for name, file in added.items() if _is_similar(file, old, lines)]
    if len(found) > 1:
        found = [name for name in found if PurePosixPath(name).name == PurePosixPath(path).name]
    return found[0] if len(found) == 1 else None


def _is_similar(new: File, old: File, old_lines: Counter[bytes]) -> bool:
    smaller, larger = sorted([len(new.content), len(old.content)])
    needed = _MIN_SIMILARITY * larger
    if smaller < needed:
        return False
    common = old_lines & Counter(new.content.splitlines(keepends=True))
    return sum(len(line) * times for line, times in common.items()) >= needed
