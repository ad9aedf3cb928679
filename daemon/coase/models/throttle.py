"""How fast calls go to one provider: at full concurrency, until it refuses."""

import math
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from coase.models.failures import Passing

_LONGEST_BACKOFF = 60.0
_LONGEST_RETRY_AFTER = 900.0  # Past this it is worth asking again: the limit may have been raised.
_LONGEST_GAP = 5.0
_WEIGHT_OF_A_CALL = 1 / 8
_SETBACKS_IN_AN_OUTAGE = 4
_WAIT_WORTH_TELLING = 10.0


class Throttle:
    """The pause, the cap on calls in flight and their pace, which one provider's callers share."""

    def __init__(self, host: str, tell: Callable[[str], None], first_wait: float) -> None:
        self._host = host
        self._tell = tell
        self._first_wait = first_wait
        # It admits one call per turn of the event loop, so a thousand at once do not stall it.
        self._turnstile = anyio.Lock()
        self._left = anyio.Event()
        self._in_flight = 0
        self._cap = math.inf
        self._latency = 0.0  # The mean of recent calls.
        self._resume_at = -math.inf
        self._last_setback = -math.inf
        self._setbacks = 0
        self._told = False

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._turnstile:
            while self._in_flight >= self._cap or anyio.current_time() < self._resume_at:
                if self._in_flight >= self._cap:
                    await self._left.wait()
                else:
                    await anyio.sleep_until(self._resume_at)
            self._in_flight += 1
            # Limits are counted by the second too, and a burst would be refused far below the cap.
            gap = min(self._latency / self._cap, _LONGEST_GAP)
            self._resume_at = anyio.current_time() + gap
        try:
            yield
        finally:
            self._in_flight -= 1
            self._left.set()
            self._left = anyio.Event()

    def succeeded(self, seconds: float) -> None:
        self._latency += (seconds - self._latency) * (_WEIGHT_OF_A_CALL if self._latency else 1)
        self._cap += 1
        self._setbacks = 0
        if self._told:
            self._told = False
            self._tell(f"{self._host} is answering again.")

    def failed(self, failure: Passing, sent_at: float, tries: int) -> float:
        """Slow everyone down if need be. Returns the seconds that this caller should wait."""
        now = anyio.current_time()
        if sent_at >= self._last_setback:  # Calls that were in flight together count as one.
            self._last_setback = now
            self._setbacks += 1
            # A local server queues what it cannot take, so its way to refuse is to time out.
            if failure.refusal or failure.timed_out:
                self._cap = max(1, min(self._cap, self._in_flight) // 2)
        if failure.retry_after:
            wait = min(failure.retry_after, _LONGEST_RETRY_AFTER) * random.uniform(1, 1.2)
        else:
            wait = self._backoff(self._setbacks if failure.refusal else tries)
        if failure.refusal:
            self._resume_at = max(self._resume_at, now + wait)
        lasts = self._setbacks >= _SETBACKS_IN_AN_OUTAGE or wait >= _WAIT_WORTH_TELLING
        if (lasts or failure.timed_out) and not self._told:
            self._told = True
            self._tell(f"Waiting for {self._host}: {failure.reason}. Calls will be tried again.")
        return wait

    def _backoff(self, failures: int) -> float:
        doubled = self._first_wait * 2.0 ** min(max(failures - 1, 0), 32)
        return min(doubled, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
