"""A checkout that is lent for a long time, to a program that works in it by itself."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream

from coase.checkouts.jobs import HarnessCommand, Job, JobKind, frame
from coase.checkouts.processes.local import Claim, see_off
from coase.checkouts.results import CommandResult
from coase.trunk.draft import Draft


@dataclass(frozen=True, slots=True)
class HarnessProcess:
    """A guest that is running."""

    folder: Path
    input: ByteSendStream
    output: ByteReceiveStream
    errors: ByteReceiveStream
    """Its exit status and the two ends of its standard error. They come once it has ended."""
    redact: Callable[[str], str]


class Lease:
    def __init__(self, claim: Claim, owner: str, setup: Callable[[], str | None]) -> None:
        self._claim = claim
        self._owner = owner
        self._setup = setup

    async def sync(self, draft: Draft, check: str) -> CommandResult:
        """Make the files the draft's, and set up for that check. What was not collected is lost."""
        return await self._claim.do(self._job(JobKind.LEND, draft, check))

    async def collect(self, known: Draft) -> CommandResult:
        """`edits` is what has changed since the files were `known`. None of them is touched."""
        with anyio.CancelScope(shield=True):  # A keeper's successor would put the files back.
            ran = await self._claim.do(self._job(JobKind.COLLECT, known, ""))
        return ran  # noqa: RET504 - mypy takes a scope to swallow errors

    @contextlib.asynccontextmanager
    async def start_harness(self, guest: HarnessCommand) -> AsyncIterator[HarnessProcess]:
        """Run the guest in the checkout, after `bring_to`. None of its processes outlives this."""
        invocation, secrets = await self._claim.admit(guest)
        async with contextlib.AsyncExitStack() as stack:
            theirs, lifeline = os.pipe()
            try:
                warden = await self._claim.start(
                    "coase.checkouts.processes.harness_monitor", theirs
                )
                stack.push_async_callback(see_off, warden)
            finally:
                os.close(theirs)
                stack.callback(os.close, lifeline)
            assert warden.stdin and warden.stdout and warden.stderr
            await warden.stdin.send(frame(invocation))
            yield HarnessProcess(
                invocation.folder, warden.stdin, warden.stdout, warden.stderr, secrets.redact
            )

    def _job(self, purpose: JobKind, draft: Draft, command: str) -> Job:
        edits = dict(draft.edits)
        return Job(purpose, draft.base.commit, edits, command, (), self._setup(), self._owner, 0)
