"""The daemon's handle on a checkout on this machine."""

import contextlib
import os
import pickle
import sys
from typing import cast

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from coase.checkouts.jobs import CommandResult, HarnessCommand, HarnessLaunch, Job, PoolConfig
from coase.checkouts.processes.framing import HEADER_BYTES, frame
from coase.checkouts.redaction import Redactor
from coase.checkouts.slots import SlotKind, lock_free_slot
from coase.records.errors import CoaseError

DISCONNECT_ERRORS = (anyio.IncompleteRead, anyio.BrokenResourceError, ConnectionError)
_GRACE_SECONDS = 10


class LocalCheckout:
    """Locks a slot and talks to its process, which shares the lock in case the daemon dies."""

    def __init__(self, config: PoolConfig, kind: SlotKind) -> None:
        self.owner: str | None = None
        self.is_closed = False  # A failure never closes it: a process that exits is replaced.
        self._config = config
        self._process: Process | None = None
        self._slot, self._lock = lock_free_slot(config.cache, kind)

    async def run_job(self, job: Job) -> CommandResult:
        return cast(CommandResult, await self._ask(job))

    async def prepare_harness(self, harness: HarnessCommand) -> tuple[HarnessLaunch, Redactor]:
        """Call this only after a job, because the first job creates the checkout."""
        return cast(tuple[HarnessLaunch, Redactor], await self._ask(harness))

    async def start(self, module: str, *descriptors: int) -> Process:
        """Runs a module in a process that shares the lock. Its arguments are the descriptors."""
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [sys.executable, "-P", "-m", module, *map(str, descriptors)],
                cwd=self._config.cache,
                pass_fds=[self._lock, *descriptors],
                start_new_session=True,  # To outlive a signal to the daemon, and clean up.
            )
        return process  # noqa: RET504 - mypy assumes that a scope can swallow errors

    async def close(self) -> None:
        await self._disconnect()
        os.close(self._lock)

    async def _ask(self, job: Job | HarnessCommand) -> object:
        try:
            return await self._exchange(job)
        except BaseException:
            await self._disconnect()
            raise

    async def _exchange(self, job: Job | HarnessCommand) -> object:
        request = frame(job)
        if self._process and self._process.returncode is not None:
            await self._disconnect()
        if self._process is None:
            self._process = await self.start("coase.checkouts.processes.checkout_process")
            request = frame((self._slot, self._config)) + request
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        try:
            await process.stdin.send(request)
            return await read_reply(BufferedByteReceiveStream(process.stdout))
        except DISCONNECT_ERRORS as error:
            stderr = b"".join([chunk async for chunk in process.stderr])
            raise CoaseError(
                f"The process for the checkout at {self._slot.folder} ended unexpectedly. "
                f"If this happens again, remove that folder.\n{stderr.decode(errors='replace')}"
            ) from error

    async def _disconnect(self) -> None:
        """Makes the process end its command and exit, just as when the daemon dies."""
        process, self._process = self._process, None
        if process is not None:
            await close_process(process)


async def read_reply(replies: BufferedByteReceiveStream) -> object:
    """Reads one message, and raises it if it is an exception."""
    size = int.from_bytes(await replies.receive_exactly(HEADER_BYTES))
    reply = pickle.loads(await replies.receive_exactly(size))
    if isinstance(reply, Exception):
        raise reply
    return reply


async def close_process(process: Process) -> None:
    """Closes a process's pipes and waits for it to exit, even when cancelled."""
    with (
        anyio.move_on_after(_GRACE_SECONDS, shield=True),  # After that it is killed.
        contextlib.suppress(anyio.BrokenResourceError, ConnectionError),
    ):
        await process.aclose()
