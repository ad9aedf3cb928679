"""Which models are out, so that their calls go to a fallback for a while."""

import math
from collections import defaultdict
from collections.abc import Callable

import anyio

from coase.models.failures import Passing

_FAILURES_IN_A_ROW = 4
_LONG_WAIT_SECONDS = 30
_REST_IN_FIRST_WAITS = 600  # Five minutes. Each change of model costs the prompt's cache.


class Outages:
    def __init__(self, tell: Callable[[str], None], first_wait: float) -> None:
        self._tell = tell
        self._rest = _REST_IN_FIRST_WAITS * first_wait
        self._until: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._replaced: set[str] = set()

    def failed(self, model: str, failure: Passing, tries: int, wait: float) -> None:
        if tries >= _FAILURES_IN_A_ROW or wait >= _LONG_WAIT_SECONDS or failure.timed_out:
            self._until[model] = anyio.current_time() + max(self._rest, wait)

    def succeeded(self, model: str) -> None:
        if model in self._replaced and self._until[model] <= anyio.current_time():
            self._replaced.remove(model)
            self._tell(f"{model} has its calls back.")

    def is_out(self, model: str, fallback: str) -> bool:
        """When both are failing, only the one that failed last is out, so they take turns."""
        return self._until[model] > max(anyio.current_time(), self._until[fallback])

    def announce(self, model: str, fallback: str) -> None:
        if model not in self._replaced:
            self._replaced.add(model)
            self._tell(f"{model} is not answering, so its calls go to {fallback} for now.")
