"""Threads that take small jobs several at a time.

A thread for each job would spend more on waking threads, and on passing Python's lock between
them, than on the jobs.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NoReturn, TypeVar

import anyio
from anyio import to_thread

T = TypeVar("T")

_THREADS = 2
_SHIFT_SECONDS = 0.02


@dataclass(eq=False)
class _Job(Generic[T]):
    work: Callable[[], T]
    result: T = field(init=False)
    error: Exception | None = None
    done: anyio.Event = field(default_factory=anyio.Event)


class Crew(Generic[T]):
    """Runs jobs in the order given, while `serve` runs."""

    def __init__(self) -> None:
        self._jobs: deque[_Job[T]] = deque()
        self._arrival: anyio.Event | None = None

    async def run(self, work: Callable[[], T]) -> T:
        job = _Job(work)
        self._jobs.append(job)
        if self._arrival:
            self._arrival.set()
            self._arrival = None
        await job.done.wait()
        if job.error:
            raise job.error
        return job.result

    async def serve(self) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(_THREADS):
                group.start_soon(self._employ)

    async def _employ(self) -> NoReturn:
        while True:
            while not self._jobs:
                self._arrival = self._arrival or anyio.Event()
                await self._arrival.wait()
            finished: list[_Job[T]] = []
            try:
                await to_thread.run_sync(self._shift, finished)
            finally:
                for job in finished:
                    job.done.set()

    def _shift(self, finished: list[_Job[T]]) -> None:
        ends = time.monotonic() + _SHIFT_SECONDS
        while time.monotonic() < ends:
            try:
                job = self._jobs.popleft()
            except IndexError:
                return
            try:
                job.result = job.work()
            except Exception as error:
                job.error = error
            finished.append(job)
