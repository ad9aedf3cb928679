"""Backs off from failing providers: throttles their calls, and tracks which models are down."""

import math
import random
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from coase.models.failures import TransientFailure

_MAX_BACKOFF = 60.0
_MAX_RETRY_AFTER = 900.0  # Retry by then anyway: the limit may have been raised.
_MAX_GAP = 5.0
_LATENCY_SMOOTHING = 1 / 8
_FAILURES_IN_AN_OUTAGE = 4
_NOTIFY_AFTER_SECONDS = 10.0
_LONG_WAIT_SECONDS = 30
_COOLDOWN_IN_BACKOFFS = 600  # Five minutes. Each switch of model loses the prompt cache.


class Throttle:
    """Pauses, caps and paces all calls to one provider. There is no limit until it refuses one."""

    def __init__(self, host: str, notify: Callable[[str], None], initial_backoff: float) -> None:
        self._host = host
        self._notify = notify
        self._initial_backoff = initial_backoff
        # Admits one call per turn of the event loop, so a thousand at once do not stall the loop.
        self._admission = anyio.Lock()
        self._slot_freed = anyio.Event()
        self._in_flight = 0
        self._cap = math.inf
        self._latency = 0.0  # The mean of recent calls.
        self._resume_at = -math.inf
        self._last_failure = -math.inf
        self._failures = 0
        self._notified = False

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._admission:
            while self._in_flight >= self._cap or anyio.current_time() < self._resume_at:
                if self._in_flight >= self._cap:
                    await self._slot_freed.wait()
                else:
                    await anyio.sleep_until(self._resume_at)
            self._in_flight += 1
            # Limits are counted by the second too, and a burst would be refused far below the cap.
            gap = min(self._latency / self._cap, _MAX_GAP)
            self._resume_at = anyio.current_time() + gap
        try:
            yield
        finally:
            self._in_flight -= 1
            self._slot_freed.set()
            self._slot_freed = anyio.Event()

    def succeeded(self, seconds: float) -> None:
        self._latency += (seconds - self._latency) * (_LATENCY_SMOOTHING if self._latency else 1)
        self._cap += 1
        self._failures = 0
        if self._notified:
            self._notified = False
            self._notify(f"{self._host} is answering again.")

    def failed(self, failure: TransientFailure, sent_at: float, tries: int) -> float:
        """Slow all callers down if needed. Returns the seconds that this caller should wait."""
        now = anyio.current_time()
        if sent_at >= self._last_failure:  # Calls that were in flight together count as one.
            self._last_failure = now
            self._failures += 1
            # An overloaded local server queues calls instead of refusing them, so they time out.
            if failure.refusal or failure.timed_out:
                self._cap = max(1, min(self._cap, self._in_flight) // 2)
        if failure.retry_after:
            wait = min(failure.retry_after, _MAX_RETRY_AFTER) * random.uniform(1, 1.2)
        else:
            wait = self._backoff(self._failures if failure.refusal else tries)
        if failure.refusal:
            self._resume_at = max(self._resume_at, now + wait)
        is_outage = self._failures >= _FAILURES_IN_AN_OUTAGE or wait >= _NOTIFY_AFTER_SECONDS
        if (is_outage or failure.timed_out) and not self._notified:
            self._notified = True
            self._notify(f"Waiting for {self._host}: {failure.reason}. Calls will be tried again.")
        return wait

    def _backoff(self, failures: int) -> float:
        doubled = self._initial_backoff * 2.0 ** min(max(failures - 1, 0), 32)
        return min(doubled, _MAX_BACKOFF) * random.uniform(0.5, 1)


class OutageTracker:
    """Tracks which models are down, so that their calls go to a fallback for a while."""

    def __init__(self, notify: Callable[[str], None], initial_backoff: float) -> None:
        self._notify = notify
        self._cooldown = _COOLDOWN_IN_BACKOFFS * initial_backoff
        self._down_until: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._on_fallback: set[str] = set()

    def failed(self, model: str, failure: TransientFailure, tries: int, wait: float) -> None:
        if tries >= _FAILURES_IN_AN_OUTAGE or wait >= _LONG_WAIT_SECONDS or failure.timed_out:
            self._down_until[model] = anyio.current_time() + max(self._cooldown, wait)

    def succeeded(self, model: str) -> None:
        if model in self._on_fallback and self._down_until[model] <= anyio.current_time():
            self._on_fallback.remove(model)
            self._notify(f"{model} is in use again.")

    def is_down(self, model: str, fallback: str) -> bool:
        """If both are failing, only the one that failed last counts as down, so they alternate."""
        return self._down_until[model] > max(anyio.current_time(), self._down_until[fallback])

    def announce(self, model: str, fallback: str) -> None:
        if model not in self._on_fallback:
            self._on_fallback.add(model)
            self._notify(f"{model} is not answering, so its calls go to {fallback} for now.")
