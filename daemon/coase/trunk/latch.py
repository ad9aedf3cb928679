"""What one author waits on, twice in every landing."""

import asyncio


class Latch:
    """An event for a single waiter, which costs less than anyio's."""

    __slots__ = ("_future",)

    def __init__(self) -> None:
        self._future: asyncio.Future[None] = asyncio.Future()

    def open(self) -> None:
        if not self._future.done():  # It is, if the waiter was cancelled.
            self._future.set_result(None)

    def wait(self) -> asyncio.Future[None]:
        return self._future
