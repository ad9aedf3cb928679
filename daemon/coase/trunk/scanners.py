"""Where files are scanned: in a thread at first, and in processes once there is enough to do."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NoReturn, TypeVar

import anyio
from anyio import to_thread

from coase.records.files import File
from coase.records.text import count
from coase.trunk.scan import Scan, Scanner
from coase.trunk.secrets import Secrets
from coase.trunk.sidecar import Files, Sidecar

log = logging.getLogger(__name__)
T = TypeVar("T")

_LANES = 2  # One works while the other waits for the event loop to hand it more.
_BATCH_FILES = 32
_WORTH_A_PROCESS = 256 * 1024  # Parsing so many bytes takes about as long as starting one.
_PATIENCE_SECONDS = 30
_SLOWEST_BYTES_A_SECOND = 100_000


@dataclass(eq=False, slots=True)
class _Job:
    path: str
    file: File
    scan: Scan | None = None
    done: anyio.Event = field(default_factory=anyio.Event)


class Scanners:
    """Scans files while `serve` runs. Those that it has not answered wait for the next `serve`."""

    def __init__(self, secrets: Secrets) -> None:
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
    """A queue of files, and the scanner that takes them a batch at a time."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._jobs: deque[_Job] = deque()
        self._arrival: anyio.Event | None = None
        self._scanner = Scanner(secrets)
        self._thread = anyio.CapacityLimiter(1)  # Waiting for a shared one would pass for a hang.
        self._sidecar: Sidecar | None = None
        self._wants_sidecar = False
        self._can_have_sidecar = True

    def add(self, job: _Job) -> None:
        self._jobs.append(job)
        if self._arrival:
            self._arrival.set()

    async def serve(self) -> NoReturn:
        try:
            while True:
                while not self._jobs:
                    self._arrival = anyio.Event()
                    await self._arrival.wait()
                self._wants_sidecar = self._wants_sidecar or self._backlog() >= _WORTH_A_PROCESS
                await self._settle_batch()
        finally:
            self._arrival = None
            self._dismiss()

    def _backlog(self) -> int:
        return sum(len(job.file.content) for job in self._jobs)

    async def _settle_batch(self) -> None:
        """If its files fail together each gets a try alone, so that only a culprit fails."""
        files = [(job.path, job.file) for job in islice(self._jobs, _BATCH_FILES)]
        if scans := await self._attempt(files):
            for scan in scans:
                self._answer(scan)
        else:
            for each in files:
                alone = await self._attempt([each])
                self._answer(alone[0] if alone else None)

    def _answer(self, scan: Scan | None) -> None:
        job = self._jobs.popleft()
        job.scan = scan
        job.done.set()

    async def _attempt(self, files: Files) -> list[Scan] | None:
        if self._wants_sidecar and self._can_have_sidecar and not self._sidecar:
            await self._engage()
        try:
            if not self._sidecar:
                return await to_thread.run_sync(lambda: [self._scanner.scan(*f) for f in files])
            seconds = _patience(files)
            return await self._ask(partial(self._sidecar.scan, files, seconds), seconds)
        except Exception:
            log.exception("Scanning %s failed.", count(len(files), "file"))
            self._dismiss()
            return None

    async def _engage(self) -> None:
        try:
            self._sidecar = Sidecar()
            await self._ask(partial(self._sidecar.prepare, self._secrets), _PATIENCE_SECONDS)
        except (OSError, EOFError):
            log.exception("No process could be started to scan files, so the daemon scans them.")
            self._can_have_sidecar = False
            self._dismiss()

    async def _ask(self, question: Callable[[], T], seconds: int) -> T:
        with anyio.fail_after(seconds):
            return await to_thread.run_sync(question, abandon_on_cancel=True, limiter=self._thread)

    def _dismiss(self) -> None:
        if self._sidecar:
            self._sidecar.close()
            self._sidecar = None


def _patience(files: Files) -> int:
    size = sum(len(file.content) for _, file in files)
    return _PATIENCE_SECONDS + size // _SLOWEST_BYTES_A_SECOND
