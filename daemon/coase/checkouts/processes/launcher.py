"""Running one command to its end, within limits, and leaving none of its processes behind.

This belongs in a process of its own: it treats every descendant of that as the command's.
"""

import contextlib
import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from coase.checkouts.jobs import ResourceLimits

if TYPE_CHECKING:
    import psutil

TIMED_OUT = 124  # As timeout(1) has it.
_KEPT_BYTES = 128 << 10  # Of the output's start, and again of its end.
_CENSUS_SECONDS = 0.5
_LONGEST_PAUSE = 0.05
_PR_SET_CHILD_SUBREAPER = 36


class AbandonedError(Exception):
    """The daemon hung up: it cancelled the command, or it died."""


@dataclass(frozen=True, slots=True)
class Ended:
    exit_code: int
    output: str
    seconds: float
    timed_out: bool


class Launcher:
    def __init__(self, limits: ResourceLimits, lifeline: int) -> None:
        """`lifeline` becomes readable, during a command, only when the daemon hangs up."""
        self._limits = limits
        self._lifeline = lifeline
        signal.signal(signal.SIGTERM, _abandon)
        _lower(resource.RLIMIT_CORE, 0)
        _lower(resource.RLIMIT_FSIZE, limits.file_bytes)
        if sys.platform == "linux":  # Orphans then come to us, even those that left the session.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def run(
        self,
        argv: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        timeout: float,
        descriptors: Sequence[int] = (),
        *,
        converses: bool = False,
    ) -> Ended:
        """One that `converses` has our own input and output, so only its errors are captured."""
        started = time.monotonic()
        with subprocess.Popen(
            argv,
            cwd=folder,
            env=variables,
            stdin=None if converses else subprocess.DEVNULL,
            stdout=None if converses else subprocess.PIPE,
            stderr=subprocess.PIPE if converses else subprocess.STDOUT,
            pass_fds=descriptors,
            start_new_session=True,
        ) as process:
            captured = process.stdout or process.stderr
            assert captured
            output = _Output(captured.fileno())
            try:
                excess = self._follow(process, output, started + timeout)
                timed_out = not excess and process.poll() is None
            finally:
                _end_all(process)
            output.drain()
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        reason = f"it ran for over {timeout:g} seconds" if timed_out else excess
        text = output.text() + (f"\n[Ended, since {reason}.]\n" if reason else "")
        return Ended(TIMED_OUT if timed_out else code, text, time.monotonic() - started, timed_out)

    def _follow(
        self, process: subprocess.Popen[bytes], output: "_Output", deadline: float
    ) -> str | None:
        """Returns at the command's end or the deadline, or with the limit that it passed."""
        census = time.monotonic() + _CENSUS_SECONDS
        pause = _LONGEST_PAUSE
        while process.poll() is None and time.monotonic() < deadline:
            sources = [self._lifeline, output.pipe] if output.open else [self._lifeline]
            ready, _, _ = select.select(sources, [], [], pause)
            if self._lifeline in ready:
                raise AbandonedError
            if ready:
                output.read()
            # The exit is usually a moment behind the end of the output.
            pause = 0.0002 if ready and not output.open else min(2 * pause, _LONGEST_PAUSE)
            if output.size > self._limits.output_bytes:
                return f"it printed over {self._limits.output_bytes >> 20:,} MB"
            if time.monotonic() > census:
                if excess := self._excess():
                    return excess
                census = time.monotonic() + _CENSUS_SECONDS
        return None

    def _excess(self) -> str | None:
        """Counted, since an rlimit binds either one process or all of a user's."""
        processes = _descendants()
        if len(processes) > self._limits.processes:
            return f"it started over {self._limits.processes:,} processes"
        if sum(map(_private_memory, processes)) > self._limits.memory_bytes:
            return f"it used over {self._limits.memory_bytes >> 20:,} MB of memory"
        return None


class _Output:
    """The start and the end of what comes through a pipe."""

    def __init__(self, pipe: int) -> None:
        self.pipe = pipe
        self.open = True
        self.size = 0
        self._kept = bytearray()

    def read(self) -> None:
        chunk = os.read(self.pipe, 1 << 16)
        self.open = bool(chunk)
        self.size += len(chunk)
        self._kept += chunk
        del self._kept[_KEPT_BYTES:-_KEPT_BYTES]

    def drain(self) -> None:
        most = self.size + (1 << 20)  # All that a pipe can hold.
        while self.open and self.size < most and select.select([self.pipe], [], [], 0)[0]:
            self.read()

    def text(self) -> str:
        kept = bytes(self._kept)
        if self.size > len(kept):
            # Cut between words where possible: half a secret would not be known for one.
            start = kept[:_KEPT_BYTES].rsplit(maxsplit=1)[:1]
            end = kept[_KEPT_BYTES:].split(maxsplit=1)[-1:]
            kept = b"\n[...]\n".join(start + end)
        return kept.decode(errors="replace")


def _abandon(*_: object) -> None:
    raise AbandonedError


def _end_all(process: subprocess.Popen[bytes]) -> None:
    strays = _descendants() if process.poll() is None else []
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    _kill(strays)
    process.wait()
    with contextlib.suppress(ChildProcessError):  # Raised once no child is left.
        while True:
            if os.waitpid(-1, os.WNOHANG) == (0, 0):
                _kill(_descendants())


def _descendants() -> list["psutil.Process"]:
    import psutil  # Most commands end before this is needed, and leave nothing behind.

    return psutil.Process().children(recursive=True)


def _kill(processes: list["psutil.Process"]) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, signal.SIGKILL)


def _private_memory(process: "psutil.Process") -> int:
    import psutil

    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return memory.rss - getattr(memory, "shared", 0)


def _lower(limit: int, value: int) -> None:
    with contextlib.suppress(ValueError):  # It is lower already.
        resource.setrlimit(limit, (value, value))
