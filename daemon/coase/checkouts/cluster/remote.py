"""The daemon's end of checkouts on nodes: as many as there is room for, replaced when lost."""

import dataclasses
import logging
import os
from contextlib import AbstractAsyncContextManager
from typing import cast

import anyio

from coase.checkouts.allocator import Shelf
from coase.checkouts.cluster import messages as m
from coase.checkouts.cluster.connection import SURVEY_SECONDS, Fleet
from coase.checkouts.cluster.driver_client import Channel
from coase.checkouts.cluster.uploads import supply
from coase.checkouts.jobs import Job
from coase.checkouts.processes.local import SEVERED
from coase.checkouts.redaction import Secrets
from coase.checkouts.results import CommandResult
from coase.checkouts.slots import take_slot
from coase.records.errors import ClusterError
from coase.records.text import abridge

PLACEMENT_SECONDS = 60
_MOST_LOSSES = 3

_log = logging.getLogger(__name__)


class _NotBegunError(Exception):
    """The checkout was found lost, or could not be placed."""

    def __init__(self, *, timed_out: bool = False) -> None:
        self.timed_out = timed_out


class _LostError(Exception):
    """The checkout went while it had the job. The argument is where."""


class Berth:
    """One actor. Whatever goes wrong, or a cancellation, ends it for good."""

    def __init__(self, fleet: Fleet, *, for_verifier: bool) -> None:
        self.owner: str | None = None
        self.is_spent = False
        self.node: str | None = None
        self._fleet = fleet
        self._for_verifier = for_verifier
        self._channel: Channel | None = None
        # Only for its number, which no other checkout of the workspace then has on any machine.
        self._slot, self._lock = take_slot(fleet.terms.cache, for_verifier=for_verifier)

    async def do(self, job: Job) -> CommandResult:
        try:
            return await self._exchange(job)
        except BaseException as error:
            await self.release()
            if isinstance(error, SEVERED):
                raise _LostError(self.node or "a node that it was starting on") from error
            if isinstance(error, OSError):
                raise OSError(f"{error}, for the checkout on {self.node}") from error
            raise

    async def release(self) -> None:
        self.is_spent = True
        try:
            if self._channel:
                if self.node:
                    await self._channel.hang_up()
                await self._channel.aclose()
        finally:
            os.close(self._lock)

    async def _exchange(self, job: Job) -> CommandResult:
        if self._channel and self._channel.is_severed:
            raise _NotBegunError
        channel = self._channel or await self._place()
        await channel.send(job)
        while isinstance(reply := await channel.receive(), m.PackWanted | m.LfsWanted):
            await supply(self._fleet.terms.workspace, reply, channel.send)
        ran = cast(CommandResult, reply)
        keys = Secrets(self._fleet.terms.secrets, (), ())  # The node does not know them.
        return dataclasses.replace(ran, output=keys.redact(ran.output))

    async def _place(self) -> Channel:
        self._channel = channel = await self._fleet.link.channel()
        # The verifier reserves no CPU, so that agents can never keep it from running.
        await channel.send(m.Place(0 if self._for_verifier else 1, PLACEMENT_SECONDS))
        placement = cast(m.Placed | m.Unplaced, await channel.receive())
        if isinstance(placement, m.Unplaced):
            raise _NotBegunError(timed_out=placement.timed_out)
        self.node = placement.node
        await channel.send((self._fleet.charter, self._slot.number, self._for_verifier))
        return channel


class RemoteShelf(Shelf[Berth]):
    """A job whose checkout is lost is done again in another, and its caller is none the wiser."""

    def __init__(self, fleet: Fleet, size: int, *, for_verifier: bool) -> None:
        super().__init__(self._new_berth, size)
        self._fleet = fleet
        self._size = size
        self._for_verifier = for_verifier
        self._line = anyio.Lock()
        self._berths: list[Berth] = []

    async def do(self, job: Job, turn: AbstractAsyncContextManager[object]) -> CommandResult:
        losses: list[str] = []
        while len(losses) < _MOST_LOSSES:
            try:
                return await super().do(job, turn)
            except _LostError as lost:
                _log.info("A checkout on %s was lost. Its command is run again.", lost)
                losses.append(str(lost))
            except _NotBegunError as error:
                if error.timed_out and not any(b.node and not b.is_spent for b in self._berths):
                    raise self._no_room() from None
            self._fleet.doubt()
        raise ClusterError(
            f"`{abridge(job.command, 200)}`, for {job.owner}, lost its checkout {len(losses)} "
            f"times, on {', '.join(dict.fromkeys(losses))}. It may be what ends them, by taking "
            "too much memory: see Ray's logs there."
        )

    async def _queue_up(self, ticket: object) -> None:
        """The first in line keeps an eye on the cluster's size."""
        async with self._line:
            while True:
                # With no room at all, one job asks for some all the same.
                self._vacancies.total_tokens = min(self._size, await self._fleet.room() or 1)
                with anyio.move_on_after(SURVEY_SECONDS):
                    return await super()._queue_up(ticket)

    def _new_berth(self) -> Berth:
        self._berths = [each for each in self._berths if not each.is_spent]
        self._berths.append(Berth(self._fleet, for_verifier=self._for_verifier))
        return self._berths[-1]

    def _no_room(self) -> ClusterError:
        return ClusterError(
            f"The Ray cluster at {self._fleet.link.address} had no room for a checkout in "
            f"{PLACEMENT_SECONDS} s. Free a CPU there, or add a node: `ray status` shows their use."
        )
