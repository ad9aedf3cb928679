"""Who gets which checkout."""

import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Generic, Protocol, TypeVar

import anyio

from coase.checkouts.jobs import Job
from coase.checkouts.results import CommandResult


class Shelved(Protocol):
    owner: str | None
    is_spent: bool

    async def do(self, job: Job) -> CommandResult: ...

    async def release(self) -> None: ...


C = TypeVar("C", bound=Shelved)


class Shelf(Generic[C]):
    """Up to `size` checkouts. A new one is made only when all the others are in use."""

    def __init__(self, make: Callable[[], C], size: int) -> None:
        self._make = make
        self._vacancies = anyio.CapacityLimiter(size)
        self._free: list[C] = []  # The longest unused comes first.

    async def do(self, job: Job, turn: AbstractAsyncContextManager[object]) -> CommandResult:
        async with self.borrow(job.owner) as claim, turn:
            return await claim.do(job)

    @contextlib.asynccontextmanager
    async def borrow(self, owner: str) -> AsyncIterator[C]:
        await self._queue_up(ticket := object())
        try:
            claim = self._take(owner)
            try:
                yield claim
            finally:
                if not claim.is_spent:
                    self._free.append(claim)
        finally:
            self._vacancies.release_on_behalf_of(ticket)

    async def release(self) -> None:
        while self._free:
            await self._free.pop().release()

    async def _queue_up(self, ticket: object) -> None:
        await self._vacancies.acquire_on_behalf_of(ticket)

    def _take(self, owner: str) -> C:
        if not self._free:
            self._free.append(self._make())
        claim = next((each for each in self._free if each.owner == owner), self._free[0])
        self._free.remove(claim)
        claim.owner = owner
        return claim
