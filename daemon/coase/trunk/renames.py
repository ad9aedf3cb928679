"""Finding where a deleted file went."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

from coase.records.files import File

_LEAST_SIMILARITY = 0.6  # Git asks for a half. A wrong guess here would misplace an edit.


def renamed_to(path: str, old: File, added: Mapping[str, File]) -> str | None:
    """The added file that continues `old`, unless there is none, or any doubt which it is."""
    if not old.content.strip():
        return None
    found = [name for name, file in added.items() if file.content == old.content]
    if not found:
        lines = Counter(old.content.splitlines(keepends=True))
        found = [name for name, file in added.items() if _resembles(file, old, lines)]
    if len(found) > 1:
        found = [name for name in found if PurePosixPath(name).name == PurePosixPath(path).name]
    return found[0] if len(found) == 1 else None


def _resembles(new: File, old: File, old_lines: Counter[bytes]) -> bool:
    smaller, larger = sorted([len(new.content), len(old.content)])
    needed = _LEAST_SIMILARITY * larger
    if smaller < needed:
        return False
    common = old_lines & Counter(new.content.splitlines(keepends=True))
    return sum(len(line) * times for line, times in common.items()) >= needed
