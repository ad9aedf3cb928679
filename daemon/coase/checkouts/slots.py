"""Numbers the checkout folders on this machine, and locks those that are in use."""

import fcntl
import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

SlotKind: TypeAlias = Literal["agents", "verifier", "examiners"]
"""Who uses a folder. Commands leave ignored files behind, so no folder passes between kinds."""

_FOLDER = "checkouts-v1"


@dataclass(frozen=True, slots=True)
class CheckoutSlot:
    number: int
    folder: Path
    kind: SlotKind

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def scratch(self) -> Path:
        """Holds caches and reports. Commands can write only here and in `tree`."""
        return self.folder / "scratch"

    @property
    def junit(self) -> Path:
        return self.scratch / "junit.xml"

    @property
    def shims(self) -> Path:
        return self.folder / "bin"


def lock_free_slot(cache: Path, kind: SlotKind) -> tuple[CheckoutSlot, int]:
    """Locks the lowest free slot. Closing the returned file descriptor unlocks it."""
    home = cache / _FOLDER
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.mkdir(mode=0o700, exist_ok=True)
    for number in itertools.count(0 if kind == "verifier" else 1):
        lock = os.open(home / f"{number}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(lock)
    return CheckoutSlot(number, home / f"{kind}-{number}", kind), lock
