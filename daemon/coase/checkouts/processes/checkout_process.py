"""The process that keeps one checkout and runs its commands.

It is a process of its own for two reasons. File work in a thread would queue behind a busy event
loop after every system call. And when the daemon is killed, someone has to end the command.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts.files.source import Lender
from coase.checkouts.jobs import CheckoutSlot, HarnessCommand, Job, PoolConfig, frame, receive
from coase.checkouts.processes.checkout import Checkout
from coase.checkouts.processes.launcher import AbandonedError, Launcher
from coase.checkouts.results import CommandResult
from coase.config.disk_space import disk_full_message, is_disk_full
from coase.records.errors import CoaseError

HUNG_UP = (AbandonedError, EOFError, BrokenPipeError)

_NO_SPACE = re.compile(r"no space left on device|ENOSPC", re.IGNORECASE)
_ROOM_TO_BUILD = 2**30


def serve() -> None:
    """Takes a slot and terms, and then jobs."""
    slot, terms = receive(sys.stdin.fileno())
    first = receive(sys.stdin.fileno())
    with reporting(terms.cache):
        keep(slot, terms, Lender(terms.workspace), first)


def keep(slot: CheckoutSlot, terms: PoolConfig, lender: Lender, job: Job) -> None:
    """Answers this job and each later one with what came of it, until the pipe closes."""
    pipe = sys.stdin.fileno()
    checkout = Checkout(slot, terms, lender, Launcher(terms.limits, lifeline=pipe), job)
    while True:
        send(
            checkout.admit(job)
            if isinstance(job, HarnessCommand)
            else _fair(checkout.do(job), terms)
        )
        job = receive(pipe)


@contextlib.contextmanager
def reporting(cache: Path) -> Iterator[None]:
    """An error is the keeper's last answer. The next keeper starts afresh."""
    try:
        yield
    except (CoaseError, OSError) as error:
        send(OSError(disk_full_message(cache)) if is_disk_full(cache) else error)


def _fair(ran: CommandResult, terms: PoolConfig) -> CommandResult:
    """On a full disk a sound change fails its check, and a command leaves its files cut short."""
    # A tool that ran out of room has often removed what it had written.
    complained = ran.exit_code != 0 and _NO_SPACE.search(ran.output)
    if is_disk_full(terms.cache) or (complained and is_disk_full(terms.cache, _ROOM_TO_BUILD)):
        raise OSError(disk_full_message(terms.cache))
    return ran


def send(message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(*HUNG_UP):
        serve()
    os._exit(0)  # Nothing needs tidying, and a cancelled task is waiting.
