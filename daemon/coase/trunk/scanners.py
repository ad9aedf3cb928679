"""Where files are scanned: in a thread at first, and in processes once there is enough to do."""

import logging
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

import anyio
from anyio import to_thread

from coase.records.files import File
from coase.trunk.latch import Latch
from coase.trunk.scan import Scan, Scanner
from coase.trunk.secrets import SecretFinder
from coase.trunk.sidecar import GONE, Sidecar

log = logging.getLogger(__name__)

_LANES = 2
# With so many files ahead of a sidecar, its scans are left to gather and are read together.
_LONG_QUEUE, _GATHERING_SECONDS = 8, 0.005
_WORTH_A_PROCESS = 256 * 1024  # Parsing so many bytes takes about as long as starting one.


@dataclass(eq=False, slots=True)
class _Job:
    path: str
    file: File
    scan: Scan | None = None
    done: Latch = field(default_factory=Latch)
    suspect: bool = False
    """A sidecar has died over it once, which may have been by chance."""


class Scanners:
    """Scans files while `serve` runs. Those that it has not answered wait for the next `serve`."""

    def __init__(self, secrets: SecretFinder) -> None:
        self._lanes = [_Lane(secrets) for _ in range(_LANES)]

    async def scan(self, files: Mapping[str, File]) -> dict[str, Scan | None]:
        """None for a file that makes the parser crash or hang."""
        jobs = [_Job(path, file) for path, file in files.items()]
        for job in jobs:
            # A file keeps to one lane, whose scanner remembers its last version.
            self._lanes[hash(job.path) % _LANES].add(job)
        for job in jobs:
            await job.done.wait()
        return {job.path: job.scan for job in jobs}

    async def serve(self) -> None:
        async with anyio.create_task_group() as group:
            for lane in self._lanes:
                group.start_soon(lane.serve)


class _Lane:
    """A queue of files, and the scanner that takes them in order."""

    def __init__(self, secrets: SecretFinder) -> None:
        self._secrets = secrets
        self._scanner = Scanner(secrets)
        self._waiting: deque[_Job] = deque()
        self._taken: deque[_Job] = deque()
        self._arrival: anyio.Event | None = None

    def add(self, job: _Job) -> None:
        self._waiting.append(job)
        if self._arrival:
            self._arrival.set()

    async def serve(self) -> NoReturn:
        try:
            while await self._backlog() < _WORTH_A_PROCESS:
                await self._scan_in_a_thread()
            await self._scan_in_sidecars()
            while True:
                await self._scan_in_a_thread()
        finally:
            self._arrival = None
            self._put_back()

    async def _backlog(self) -> int:
        await self._arrivals()
        return sum(len(job.file.content) for job in self._waiting)

    async def _arrivals(self) -> None:
        while not self._waiting:
            self._arrival = anyio.Event()
            await self._arrival.wait()

    async def _take(self) -> list[tuple[str, File]]:
        await self._arrivals()
        files = [(job.path, job.file) for job in self._waiting]
        self._taken += self._waiting
        self._waiting.clear()
        return files

    def _put_back(self) -> None:
        self._waiting.extendleft(reversed(self._taken))
        self._taken.clear()

    def _answer(self, *scans: Scan | None) -> None:
        for scan in scans:
            job = self._taken.popleft()
            job.scan = scan
            job.done.open()

    async def _scan_in_a_thread(self) -> None:
        files = await self._take()
        self._answer(*await to_thread.run_sync(lambda: [self._attempt(*each) for each in files]))

    def _attempt(self, path: str, file: File) -> Scan | None:
        try:
            return self._scanner.scan(path, file)
        except Exception:
            log.exception("Scanning %s failed.", path)
            return None

    async def _scan_in_sidecars(self) -> None:
        """One after another, as they die. Returns only if none can be started."""
        try:
            while True:
                await self._arrivals()
                async with Sidecar.started(self._secrets) as sidecar:
                    await self._converse(sidecar)
                self._blame()
                self._put_back()
        except (OSError, *GONE):
            log.exception("No process could be started to scan files, so the daemon scans them.")

    async def _converse(self, sidecar: Sidecar) -> None:
        """Until it has died, and all that it answered before has been read."""

        async def send() -> None:
            with suppress(*GONE):
                while True:
                    await sidecar.send(await self._take())

        async with anyio.create_task_group() as group:
            group.start_soon(send)
            with suppress(*GONE):
                while True:
                    self._answer(*await sidecar.receive())
                    if len(self._taken) > _LONG_QUEUE:
                        await anyio.sleep(_GATHERING_SECONDS)
            group.cancel_scope.cancel()

    def _blame(self) -> None:
        """A sidecar that dies was at the first file that it left unanswered."""
        if not self._taken:
            return
        job = self._taken[0]
        log.error("The process that scans files ended at %s.", job.path)
        if job.suspect:
            self._answer(None)
        job.suspect = True
