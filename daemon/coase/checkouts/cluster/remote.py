"""The daemon's handles on checkouts on nodes, and their allocation."""

import dataclasses
import logging
import os
import weakref
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import cast

import anyio

from coase.checkouts.allocator import CheckoutAllocator
from coase.checkouts.cluster import messages as m
from coase.checkouts.cluster.driver_client import SURVEY_SECONDS, DriverChannel, DriverClient
from coase.checkouts.cluster.uploads import upload
from coase.checkouts.jobs import CommandResult, Job, PoolConfig
from coase.checkouts.processes.local import DISCONNECT_ERRORS
from coase.checkouts.redaction import Redactor
from coase.checkouts.slots import SlotKind, lock_free_slot
from coase.records.errors import ClusterError
from coase.records.text import abridge

PLACEMENT_SECONDS = 60
_MAX_LOSSES = 3

_log = logging.getLogger(__name__)


class _CheckoutLostError(Exception):
    """The checkout was lost during the job. The argument names its node."""


class RemoteCheckout:
    """A checkout behind one Ray actor. Any error or cancellation closes it permanently."""

    def __init__(
        self, driver: DriverClient, config: PoolConfig, node_config: m.NodeConfig, kind: SlotKind
    ) -> None:
        self.owner: str | None = None
        self.is_closed = False
        self.node: str | None = None
        self._driver, self._config, self._node_config = driver, config, node_config
        self._channel: DriverChannel | None = None
        # The local slot only reserves a number that is unique across all machines.
        self._slot, self._lock = lock_free_slot(config.cache, kind)

    async def run_job(self, job: Job) -> CommandResult:
        try:
            return await self._exchange(job)
        except BaseException as error:
            await self.close()
            if isinstance(error, DISCONNECT_ERRORS):
                raise _CheckoutLostError(self.node or "a node that it was starting on") from error
            if isinstance(error, OSError):
                raise OSError(f"{error}, for the checkout on {self.node}") from error
            raise

    async def close(self) -> None:
        self.is_closed = True
        try:
            if self._channel:
                if self.node:
                    await self._channel.disconnect()
                await self._channel.aclose()
        finally:
            os.close(self._lock)

    async def _exchange(self, job: Job) -> CommandResult:
        if self._channel and self._channel.is_disconnected:
            raise m.NotPlacedError
        channel = self._channel or await self._place()
        await channel.send(job)
        while isinstance(reply := await channel.receive(), m.PackRequest | m.LfsRequest):
            await upload(self._config.workspace, reply, channel.send)
        result = cast(CommandResult, reply)
        keys = Redactor(self._config.secrets, (), ())  # The node does not know them.
        return dataclasses.replace(result, output=keys.redact(result.output))

    async def _place(self) -> DriverChannel:
        self._channel = channel = await self._driver.channel()
        # The verifier reserves no CPU, so that agents can never keep it from running.
        # Nor do examiners, whose few checkouts would otherwise wait for the agents' to close.
        await channel.send(m.PlacementRequest(int(self._slot.kind == "agents"), PLACEMENT_SECONDS))
        self.node = cast(str, await channel.receive())
        await channel.send((self._node_config, self._slot.number, self._slot.kind))
        return channel


class RemoteAllocator(CheckoutAllocator[RemoteCheckout]):
    """Follows the cluster's capacity, and retries a job elsewhere if its checkout is lost."""

    def __init__(self, make: Callable[[], RemoteCheckout], size: int, driver: DriverClient) -> None:
        super().__init__(make, size)
        self._size, self._driver = size, driver
        self._queue = anyio.Lock()
        self._checkouts = weakref.WeakSet[RemoteCheckout]()

    async def run_job(
        self, job: Job, limiter: AbstractAsyncContextManager[object]
    ) -> CommandResult:
        losses: list[str] = []
        while len(losses) < _MAX_LOSSES:
            try:
                return await super().run_job(job, limiter)
            except _CheckoutLostError as lost:
                _log.info("A checkout on %s was lost. Its command is run again.", lost)
                losses.append(str(lost))
            except m.NotPlacedError as error:
                if error.timed_out and not any(b.node and not b.is_closed for b in self._checkouts):
                    raise ClusterError(
                        f"The Ray cluster at {self._driver.address} had no room for a checkout in "
                        f"{PLACEMENT_SECONDS} s. Free a CPU there, or add a node: `ray status` "
                        "shows their use."
                    ) from None
            self._driver.invalidate_survey()
        raise ClusterError(
            f"`{abridge(job.command, 200)}`, for {job.owner}, lost its checkout {len(losses)} "
            f"times, on {', '.join(dict.fromkeys(losses))}. The command may be the cause, by using "
            "too much memory: see Ray's logs there."
        )

    async def _wait_for_capacity(self, ticket: object) -> None:
        """The first job in the queue polls the cluster's capacity while it waits."""
        async with self._queue:
            while True:
                survey = await self._driver.survey()
                # Even with no free CPU, one job still asks for a checkout.
                self._capacity.total_tokens = min(self._size, survey.capacity or 1)
                with anyio.move_on_after(SURVEY_SECONDS):
                    return await super()._wait_for_capacity(ticket)

    def _take(self, owner: str) -> RemoteCheckout:
        self._checkouts.add(checkout := super()._take(owner))
        return checkout
