"""Tracks which models are down, so that their calls go to a fallback for a while."""

import math
from collections import defaultdict
from collections.abc import Callable

import anyio

from coase.models.failures import TransientFailure

_FAILURES_IN_A_ROW = 4
_LONG_WAIT_SECONDS = 30
_COOLDOWN_IN_BACKOFFS = 600  # Five minutes. Each switch of model loses the prompt cache.


class OutageTracker:
    def __init__(self, notify: Callable[[str], None], initial_backoff: float) -> None:
        self._notify = notify
        self._cooldown = _COOLDOWN_IN_BACKOFFS * initial_backoff
        self._down_until: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._on_fallback: set[str] = set()

    def failed(self, model: str, failure: TransientFailure, tries: int, wait: float) -> None:
        if tries >= _FAILURES_IN_A_ROW or wait >= _LONG_WAIT_SECONDS or failure.timed_out:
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
