"""The child process that owns one checkout and runs its jobs.

It is a separate process for two reasons. File operations in a thread would wait for the busy event
loop after every system call. And if the daemon is killed, something must still end the command.
"""

import contextlib
import errno
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts.files.source import WorkspaceSource
from coase.checkouts.jobs import HarnessCommand, Job, PoolConfig
from coase.checkouts.processes.checkout import Checkout
from coase.checkouts.processes.framing import frame, receive
from coase.checkouts.processes.launcher import DaemonDisconnectedError
from coase.checkouts.results import CommandResult
from coase.checkouts.slots import CheckoutSlot
from coase.config.disk_space import disk_full_message, is_disk_full
from coase.records.errors import CoaseError

SHUTDOWN_ERRORS = (DaemonDisconnectedError, EOFError, BrokenPipeError)

_NO_SPACE = re.compile(r"no space left on device|ENOSPC", re.IGNORECASE)
_BUILD_SPACE_BYTES = 2**30


def serve() -> None:
    """Reads a slot and the pool's settings from standard input, and then jobs."""
    slot, config = receive(sys.stdin.fileno())
    first = receive(sys.stdin.fileno())
    with reporting_errors(config.cache):
        serve_jobs(slot, config, WorkspaceSource(config.workspace), first)


def serve_jobs(slot: CheckoutSlot, config: PoolConfig, source: WorkspaceSource, job: Job) -> None:
    """Replies to this job and each later one with its result, until the pipe closes."""
    checkout = Checkout(slot, config, source, job)
    while True:
        if isinstance(job, HarnessCommand):
            send(checkout.prepare_harness(job))
        else:
            send(_raise_if_disk_full(checkout.run_job(job), config.cache))
        job = receive(sys.stdin.fileno())


@contextlib.contextmanager
def reporting_errors(cache: Path) -> Iterator[None]:
    """Sends an error as the process's last reply. The daemon then starts a new process."""
    try:
        yield
    except (CoaseError, OSError) as error:
        send(OSError(errno.ENOSPC, disk_full_message(cache)) if is_disk_full(cache) else error)


def _raise_if_disk_full(result: CommandResult, cache: Path) -> CommandResult:
    """On a full disk a correct change fails its check, and a command's files are truncated."""
    # A tool that ran out of space has often removed its files, so the disk is not quite full.
    mentions_full_disk = result.exit_code != 0 and _NO_SPACE.search(result.output)
    if is_disk_full(cache) or (mentions_full_disk and is_disk_full(cache, _BUILD_SPACE_BYTES)):
        raise OSError(errno.ENOSPC, disk_full_message(cache))
    return result


def send(message: object) -> None:
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(*SHUTDOWN_ERRORS):
        serve()
    os._exit(0)  # Nothing needs cleaning up, and a cancelled task is waiting.
