"""Which checkouts on this machine are taken."""

import fcntl
import itertools
import os
from pathlib import Path

from coase.checkouts.jobs import CheckoutSlot

_FOLDER = "checkouts-v1"


def take_slot(cache: Path, *, for_verifier: bool) -> tuple[CheckoutSlot, int]:
    """The lowest slot that nobody holds, and the descriptor that holds it until it is closed."""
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
    # The verifier never inherits a folder in which agents have run what they liked.
    return CheckoutSlot(number, home / f"{'verifier' if for_verifier else 'agents'}-{number}"), lock
