"""The process that keeps one checkout and runs its commands.

It is a process of its own for two reasons. File work in a thread would queue behind a busy event
loop after every system call. And when the daemon is killed, someone has to end the command.
"""

import contextlib
import os
import pickle
import signal
import sys
from typing import Any

from coase.checkouts.checkout import Checkout
from coase.checkouts.jobs import HEADER_BYTES, frame
from coase.checkouts.processes import AbandonedError, Launcher
from coase.records.errors import CoaseError


def serve() -> None:
    """Takes a slot and terms, then answers each job with what came of it, until the pipe closes."""
    signal.signal(signal.SIGTERM, _abandon)
    slot, terms = _receive()
    launcher = Launcher(terms.limits, lifeline=sys.stdin.fileno())
    job = _receive()
    try:
        checkout = Checkout(slot, terms, launcher, job)
        while True:
            _send(checkout.do(job))
            job = _receive()
    except (CoaseError, OSError) as error:  # Such as a full disk. The next keeper starts afresh.
        _send(error)


def _abandon(*_: object) -> None:
    raise AbandonedError


def _receive() -> Any:
    header = sys.stdin.buffer.read(HEADER_BYTES)
    size = int.from_bytes(header)
    if len(header) < HEADER_BYTES or len(body := sys.stdin.buffer.read(size)) < size:
        raise AbandonedError
    return pickle.loads(body)


def _send(message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(AbandonedError, BrokenPipeError):
        serve()
    os._exit(0)  # Nothing needs tidying, and a cancelled task is waiting.
