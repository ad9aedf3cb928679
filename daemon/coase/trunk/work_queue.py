"""A queue whose consumer can wait for items, inspect them, and put unfinished ones back."""

from collections import deque
from collections.abc import Reversible
from typing import TypeVar

import anyio

T = TypeVar("T")


class WorkQueue(deque[T]):
    """A deque with one consumer. Producers add items with `put`, which wakes the consumer."""

    _arrival: anyio.Event | None = None

    def put(self, *items: T) -> None:
        self.extend(items)
        if self._arrival:
            self._arrival.set()

    def put_back(self, items: Reversible[T]) -> None:
        """Return items that the consumer took to the front of the queue, in their order."""
        self.extendleft(reversed(items))

    async def wait(self) -> None:
        """Return once the queue is not empty."""
        while not self:
            self._arrival = anyio.Event()
            try:
                await self._arrival.wait()
            finally:
                self._arrival = None
