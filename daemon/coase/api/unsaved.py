"""Records the files that have unsaved edits in an editor, so that Coase never overwrites them.

Each editor writes its own list to a file, which any later daemon or command reads.
"""

import contextlib
import json
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from coase.config.places import Places

_FORMAT = 1
_FOLDER = "editors"


def announce(places: Places, paths: Collection[str]) -> None:
    """Replace this process's list."""
    file = places.state / _FOLDER / f"{os.getpid()}.json"
    if not paths:
        file.unlink(missing_ok=True)
        return
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".new")
    draft.write_text(json.dumps({"format": _FORMAT, "paths": sorted(paths)}))
    draft.replace(file)


@dataclass(frozen=True, slots=True)
class Unsaved:
    """The paths of every editor that is still alive, read afresh at each iteration."""

    places: Places

    def __iter__(self) -> Iterator[str]:
        for file in (self.places.state / _FOLDER).glob("*.json"):
            with contextlib.suppress(OSError, ValueError, LookupError):
                if not _is_alive(int(file.stem)):
                    file.unlink()
                elif (saved := json.loads(file.read_bytes()))["format"] == _FORMAT:
                    yield from saved["paths"]


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):  # Another user's process has taken the id.
        return False
    return True
