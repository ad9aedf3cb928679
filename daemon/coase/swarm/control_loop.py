"""Repeats a piece of the daemon's own work whenever the run's state changes."""

from collections.abc import Awaitable, Callable

import anyio

from coase.journal.ledger import Ledger

_POLL_SECONDS = 1  # A deadline can pass without any new event.


# @design(journal-is-truth v1)
class ControlLoop:
    """Calls a function that reads the state and does what is missing, so a crash loses nothing."""

    def __init__(self, ledger: Ledger, reconcile_state: Callable[[], Awaitable[None]]) -> None:
        self._ledger = ledger
        self._reconcile_state = reconcile_state
        self._lock = anyio.Lock()

    async def catch_up(self) -> None:
        async with self._lock:
            await self._reconcile_state()

    async def serve(self) -> None:
        while True:
            revision = self._ledger.revision
            await self.catch_up()
            with anyio.move_on_after(_POLL_SECONDS):
                await self._ledger.changed_since(revision)
