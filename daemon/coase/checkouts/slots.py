"""Numbers the checkout folders on this machine, and locks those that are in use."""

import fcntl
import itertools
import os
from dataclasses import dataclass
from pathlib import Path

_FOLDER = "checkouts-v1"


@dataclass(frozen=True, slots=True)
class CheckoutSlot:
    number: int
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def scratch(self) -> Path:
        """Holds caches and reports. Commands can write only here and in `tree`."""
        return self.folder / "scratch"

    @property
    def shims(self) -> Path:
        return self.folder / "bin"


def lock_free_slot(cache: Path, *, for_verifier: bool) -> tuple[CheckoutSlot, int]:
    """Locks the lowest free slot. Closing the returned file descriptor unlocks it."""
    home = cache / _FOLDER
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.mkdir(mode=0o700, exist_ok=True)
    for number in itertools.count(0 if for_verifier else 1):
        lock = os.open(home / f"{number}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(lock)
    # The verifier must never reuse a folder in which agents have run arbitrary commands.
    return CheckoutSlot(number, home / f"{'verifier' if for_verifier else 'agents'}-{number}"), lock
