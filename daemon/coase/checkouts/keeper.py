"""The process that keeps one checkout and runs its commands.

It is a process of its own for two reasons. File work in a thread would queue behind a busy event
loop after every system call. And when the daemon is killed, someone has to end the command.
"""

import contextlib
import os
import re
import sys

from coase.checkouts.checkout import Checkout
from coase.checkouts.jobs import Guest, Terms, frame, receive
from coase.checkouts.processes import AbandonedError, Launcher
from coase.checkouts.results import Ran
from coase.config.disks import fullness, is_full
from coase.records.errors import CoaseError

_NO_SPACE = re.compile(r"no space left on device|ENOSPC", re.IGNORECASE)
_ROOM_TO_BUILD = 2**30


def serve() -> None:
    """Takes a slot and terms, then answers each job with what came of it, until the pipe closes."""
    pipe = sys.stdin.fileno()
    slot, terms = receive(pipe)
    launcher = Launcher(terms.limits, lifeline=pipe)
    job = receive(pipe)
    try:
        checkout = Checkout(slot, terms, launcher, job)
        while True:
            _send(checkout.admit(job) if isinstance(job, Guest) else _fair(checkout.do(job), terms))
            job = receive(pipe)
    except (CoaseError, OSError) as error:  # The next keeper starts afresh.
        _send(OSError(fullness(terms.cache)) if is_full(terms.cache) else error)


def _fair(ran: Ran, terms: Terms) -> Ran:
    """On a full disk a sound change fails its check, and a command leaves its files cut short."""
    # A tool that ran out of room has often removed what it had written.
    complained = ran.exit_code != 0 and _NO_SPACE.search(ran.output)
    if is_full(terms.cache) or (complained and is_full(terms.cache, _ROOM_TO_BUILD)):
        raise OSError(fullness(terms.cache))
    return ran


def _send(message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(AbandonedError, EOFError, BrokenPipeError):
        serve()
    os._exit(0)  # Nothing needs tidying, and a cancelled task is waiting.
