"""Work that the daemon does by itself, whenever the run's state calls for it."""

from collections.abc import Awaitable, Callable

import anyio

from coase.journal.ledger import Ledger

_LONGEST_WAIT_SECONDS = 1  # Deadlines pass without any news.


# @design(journal-is-truth v1)
class ControlLoop:
    """`tend` looks at the state and does what is missing, so a crash can never lose its work."""

    def __init__(self, ledger: Ledger, reconcile_state: Callable[[], Awaitable[None]]) -> None:
        self._ledger = ledger
        self._tend = reconcile_state
        self._lock = anyio.Lock()

    async def catch_up(self) -> None:
        async with self._lock:
            await self._tend()

    async def serve(self) -> None:
        while True:
            revision = self._ledger.revision
            await self.catch_up()
            with anyio.move_on_after(_LONGEST_WAIT_SECONDS):
                await self._ledger.changed_since(revision)
