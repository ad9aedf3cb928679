"""A few tasks start together, and a crowd one after another."""

import math

import anyio

_TOGETHER = 32
_APART_SECONDS = 0.015  # About the CPU that a turn takes.


class StartPacer:
    """Agents that start together take their turns together, and leave the loop no time between."""

    def __init__(self) -> None:
        self._last = -math.inf

    async def wait_to_start(self) -> None:
        now = anyio.current_time()
        self._last = max(self._last, now - _TOGETHER * _APART_SECONDS) + _APART_SECONDS
        if self._last > now:
            await anyio.sleep_until(self._last)
