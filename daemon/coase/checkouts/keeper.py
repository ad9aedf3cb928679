"""The process that keeps one checkout and runs its commands.

It is a process of its own for two reasons. File work in a thread would queue behind a busy event
loop after every system call. And when the daemon is killed, someone has to end the command.
"""

import contextlib
import os
import sys

from coase.checkouts.checkout import Checkout
from coase.checkouts.jobs import Guest, frame, receive
from coase.checkouts.processes import AbandonedError, Launcher
from coase.records.errors import CoaseError


def serve() -> None:
    """Takes a slot and terms, then answers each job with what came of it, until the pipe closes."""
    pipe = sys.stdin.fileno()
    slot, terms = receive(pipe)
    launcher = Launcher(terms.limits, lifeline=pipe)
    job = receive(pipe)
    try:
        checkout = Checkout(slot, terms, launcher, job)
        while True:
            _send(checkout.admit(job) if isinstance(job, Guest) else checkout.do(job))
            job = receive(pipe)
    except (CoaseError, OSError) as error:  # Such as a full disk. The next keeper starts afresh.
        _send(error)


def _send(message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(AbandonedError, EOFError, BrokenPipeError):
        serve()
    os._exit(0)  # Nothing needs tidying, and a cancelled task is waiting.
