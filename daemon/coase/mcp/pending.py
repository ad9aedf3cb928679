"""Starts or resumes a run in a thread, since setup can take longer than an assistant waits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from coase.api.client import Tell
from coase.api.status import Status


class PendingStart:
    def __init__(self, request: Callable[[Tell], Status | str]) -> None:
        self.messages: list[str] = []
        self._result: Future[Status | str] = Future()
        # It dies with the server, and the daemon then gives up a run that has not yet started.
        threading.Thread(target=self._send, args=(request,), daemon=True).start()

    def ends_within(self, seconds: float) -> bool:
        return bool(wait([self._result], seconds).done)

    def result(self) -> Status | str:
        """Raises the daemon's refusal, if it refused."""
        return self._result.result()

    def _send(self, request: Callable[[Tell], Status | str]) -> None:
        try:
            self._result.set_result(request(self.messages.append))
        except Exception as error:
            self._result.set_exception(error)
