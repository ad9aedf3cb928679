"""The daemon's end of a checkout: its claim on a folder, and the pipe to its keeper."""

import contextlib
import os
import pickle
import sys
from typing import cast

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from coase.checkouts.jobs import HEADER_BYTES, HarnessCommand, HarnessLaunch, Job, PoolConfig, frame
from coase.checkouts.redaction import Secrets
from coase.checkouts.results import CommandResult
from coase.checkouts.slots import take_slot
from coase.records.errors import CoaseError

SEVERED = (anyio.IncompleteRead, anyio.BrokenResourceError, ConnectionError)
_GRACE_SECONDS = 10


class Claim:
    """The lowest slot that no pool holds. A keeper shares the lock, so it outlasts a kill."""

    def __init__(self, terms: PoolConfig, *, for_verifier: bool) -> None:
        self.owner: str | None = None
        self.is_spent = False  # It never is: a keeper that ends gets a successor.
        self._terms = terms
        self._keeper: Process | None = None
        self._slot, self._lock = take_slot(terms.cache, for_verifier=for_verifier)

    async def do(self, job: Job) -> CommandResult:
        return cast(CommandResult, await self._ask(job))

    async def admit(self, guest: HarnessCommand) -> tuple[HarnessLaunch, Secrets]:
        """Only after a job, which is what makes the checkout."""
        return cast(tuple[HarnessLaunch, Secrets], await self._ask(guest))

    async def start(self, module: str, *descriptors: int) -> Process:
        """Run a module in a process that shares the lock. Its arguments are the descriptors."""
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [sys.executable, "-P", "-m", module, *map(str, descriptors)],
                cwd=self._terms.cache,
                pass_fds=[self._lock, *descriptors],
                start_new_session=True,  # A signal to the daemon's group leaves it to tidy up.
            )
        return process  # noqa: RET504 - mypy takes a scope to swallow errors

    async def release(self) -> None:
        await self._hang_up()
        os.close(self._lock)

    async def _ask(self, job: Job | HarnessCommand) -> object:
        try:
            return await self._exchange(job)
        except BaseException:
            await self._hang_up()
            raise

    async def _exchange(self, job: Job | HarnessCommand) -> object:
        request = frame(job)
        if self._keeper and self._keeper.returncode is not None:
            await self._hang_up()
        if self._keeper is None:
            self._keeper = await self.start("coase.checkouts.processes.checkout_process")
            request = frame((self._slot, self._terms)) + request
        assert self._keeper and self._keeper.stdin and self._keeper.stdout and self._keeper.stderr
        try:
            await self._keeper.stdin.send(request)
            return await next_message(BufferedByteReceiveStream(self._keeper.stdout))
        except SEVERED as error:
            last_words = b"".join([chunk async for chunk in self._keeper.stderr])
            raise CoaseError(
                f"The process that keeps the checkout at {self._slot.folder} ended unexpectedly. "
                f"If it does so again, remove that folder.\n{last_words.decode(errors='replace')}"
            ) from error

    async def _hang_up(self) -> None:
        """The keeper ends its command and exits, just as when the daemon dies."""
        keeper, self._keeper = self._keeper, None
        if keeper is not None:
            await see_off(keeper)


async def next_message(replies: BufferedByteReceiveStream) -> object:
    """One that is an error is raised."""
    size = int.from_bytes(await replies.receive_exactly(HEADER_BYTES))
    reply = pickle.loads(await replies.receive_exactly(size))
    if isinstance(reply, Exception):
        raise reply
    return reply


async def see_off(process: Process) -> None:
    """Close its pipes and wait for it to exit, even when cancelled."""
    with (
        anyio.move_on_after(_GRACE_SECONDS, shield=True),  # After which it is killed.
        contextlib.suppress(anyio.BrokenResourceError, ConnectionError),
    ):
        await process.aclose()
