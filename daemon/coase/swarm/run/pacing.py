"""Limits the rate at which tasks start, after a first burst."""

import math

import anyio

_BURST_SIZE = 32
_INTERVAL_SECONDS = 0.015  # About the CPU time of one turn.


class StartPacer:
    """Agents that start together also take their turns together, which starves the event loop."""

    def __init__(self) -> None:
        self._last_start = -math.inf

    async def wait_to_start(self) -> None:
        now = anyio.current_time()
        self._last_start = (
            max(self._last_start, now - _BURST_SIZE * _INTERVAL_SECONDS) + _INTERVAL_SECONDS
        )
        if self._last_start > now:
            await anyio.sleep_until(self._last_start)
