"""Accepts clients until the daemon is told to stop, is idle, or loses its repository."""

import logging
import os
import signal
import socket
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
from anyio.abc import SocketListener, SocketStream, TaskGroup

from coase.api import process, wire
from coase.config.places import Places
from coase.journal.store import Journal
from coase.models.client import warm_up
from coase.records.errors import CoaseError
from coase.server.handler import RequestHandler
from coase.service.live_runs import LiveRuns

IDLE_SECONDS = 600.0
_WATCH_SECONDS = 1.0
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)

log = logging.getLogger(__name__)


async def serve(
    places: Places, lock: int, listener: socket.socket, idle_seconds: float = IDLE_SECONDS
) -> None:
    """Leaving `LiveRuns` interrupts the live runs, so every way out leaves them resumable."""
    # The receiver is outermost, so that a second signal cannot cut that short.
    with (
        anyio.open_signal_receiver(*_ENDING_SIGNALS) as signals,
        Journal(places.journal) as journal,
    ):
        async with LiveRuns.open(places, journal) as runs, anyio.create_task_group() as tasks:
            log.info("Coase %s serves %s as process %d", wire.version(), places.root, os.getpid())
            daemon = Daemon(places, lock, runs, tasks)
            tasks.start_soon(daemon.accept, listener)
            tasks.start_soon(daemon.watch, idle_seconds)
            tasks.start_soon(daemon.wait_for_signal, signals)
            tasks.start_soon(_warm_up)


class Daemon:
    def __init__(self, places: Places, lock: int, runs: LiveRuns, tasks: TaskGroup) -> None:
        self._places = places
        self._lock = lock
        self._runs = runs
        self._tasks = tasks
        self._clients = 0
        self._last_needed = anyio.current_time()

    async def accept(self, bound: socket.socket) -> None:
        path = self._places.socket
        identity = _identity(path)
        try:
            async with await SocketListener.from_socket(bound) as listener:
                while True:
                    await self._accept_one(listener)
        finally:
            if _identity(path) == identity:  # A new repository at this path has its own.
                path.unlink(missing_ok=True)

    async def watch(self, idle_seconds: float) -> None:
        while self._has_repository():
            if self._clients or self._runs.busy:
                self._last_needed = anyio.current_time()
            elif anyio.current_time() - self._last_needed > idle_seconds:
                return self._end("it is idle")
            self._restore_socket()
            await anyio.sleep(min(_WATCH_SECONDS, idle_seconds))
        return self._end("its repository is gone")

    async def wait_for_signal(self, signals: AsyncIterator[signal.Signals]) -> None:
        self._end(f"it got {(await anext(signals)).name}")

    async def _accept_one(self, listener: SocketListener) -> None:
        try:
            self._tasks.start_soon(self._handle, await listener.accept())
        except OSError as error:  # Out of descriptors, most likely. The runs go on.
            log.warning("A client could not be accepted: %s", error)
            await anyio.sleep(_WATCH_SECONDS)

    async def _handle(self, stream: SocketStream) -> None:
        self._clients += 1
        try:
            async with stream:
                if not self._has_repository():  # The client's is a new one, at the same path.
                    self._end("its repository is gone")
                elif await RequestHandler(stream, self._places, self._runs).handle() == "shutdown":
                    self._end("a client asked")
        finally:
            self._clients -= 1
            self._last_needed = anyio.current_time()

    def _has_repository(self) -> bool:
        return _identity(process.lock_path(self._places)) == _identity(self._lock)

    def _restore_socket(self) -> None:
        """Creates the socket again if a cleaner of /tmp has deleted it."""
        try:
            if not self._places.socket.exists():
                self._tasks.start_soon(self.accept, process.listen(self._places))
        except (OSError, CoaseError) as error:
            log.warning("The socket is gone, and could not be made again: %s", error)

    def _end(self, reason: str) -> None:
        log.info("The daemon stops, since %s", reason)
        self._tasks.cancel_scope.cancel()


def _identity(file: Path | int) -> tuple[int, int] | None:
    try:
        found = os.stat(file)  # noqa: PTH116 - it may be a descriptor
    except OSError:
        return None
    return found.st_dev, found.st_ino


async def _warm_up() -> None:
    """The models' library takes seconds to load, and a first check can run meanwhile."""
    try:
        await warm_up()
    except Exception:
        log.exception("The models' library did not load")
