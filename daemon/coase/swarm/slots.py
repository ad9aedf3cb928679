"""The cap on how many workers work at once."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from coase.journal.ledger import Ledger
from coase.records.events import TaskBlocked, TaskContinued


class WorkerSlots:
    def __init__(self, ledger: Ledger, workers: int) -> None:
        self._ledger = ledger
        self._free = anyio.Semaphore(workers)
        self._seated: set[str] = set()

    @asynccontextmanager
    async def occupy(self, task: str) -> AsyncIterator[None]:
        await self._take(task)
        try:
            yield
        finally:
            self._leave(task)

    @asynccontextmanager
    async def blocked(
        self, task: str, blocker: str, is_done: Callable[[], bool] = lambda: False
    ) -> AsyncIterator[None]:
        """Show the task as blocked, and let another have its slot meanwhile.

        One that is then done does not queue for a slot only to end.
        """
        seated = self._leave(task)
        self._ledger.record(TaskBlocked(task=task, blocker=blocker))
        yield
        if seated and not is_done():
            await self._take(task)
        self._ledger.record(TaskContinued(task=task))

    async def _take(self, task: str) -> None:
        await self._free.acquire()
        self._seated.add(task)

    def _leave(self, task: str) -> bool:
        if seated := task in self._seated:
            self._seated.remove(task)
            self._free.release()
        return seated
