"""Runs one command within resource limits, and kills every process that it leaves behind.

Use this only in a dedicated process: it treats all of that process's descendants as the command's.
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
from pathlib import Path

from coase.checkouts.jobs import CommandResult, ResourceLimits

TIMED_OUT = 124  # The exit code of timeout(1).
_KEPT_BYTES = 128 << 10  # Of the output's start, and again of its end.
_USAGE_CHECK_SECONDS = 0.5
_MAX_POLL_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


class DaemonDisconnectedError(Exception):
    """The daemon cancelled the command, or died."""


class Launcher:
    def __init__(self, limits: ResourceLimits, lifeline: int) -> None:
        """During a command, `lifeline` becomes readable only if the daemon disconnects."""
        self._limits = limits
        self._lifeline = lifeline
        signal.signal(signal.SIGTERM, _raise_disconnected)
        _lower_rlimit(resource.RLIMIT_CORE, 0)
        _lower_rlimit(resource.RLIMIT_FSIZE, limits.file_bytes)
        if sys.platform == "linux":  # Adopt orphans, even those that left the session.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def run(
        self,
        argv: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        timeout: float,
        descriptors: Sequence[int] = (),
        *,
        interactive: bool = False,
    ) -> CommandResult:
        """An `interactive` command inherits standard input and output: only errors are kept."""
        started = time.monotonic()
        with subprocess.Popen(
            argv,
            cwd=folder,
            env=variables,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=None if interactive else subprocess.PIPE,
            stderr=subprocess.PIPE if interactive else subprocess.STDOUT,
            pass_fds=descriptors,
            start_new_session=True,
        ) as process:
            captured = process.stdout or process.stderr
            assert captured
            output = _Output(captured.fileno())
            try:
                exceeded = self._monitor(process, output, started + timeout)
                timed_out = not exceeded and process.poll() is None
            finally:
                _kill_all(process)
            output.drain()
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        reason = f"it ran for over {timeout:g} seconds" if timed_out else exceeded
        text = output.text() + (f"\n[Ended, since {reason}.]\n" if reason else "")
        seconds = time.monotonic() - started
        return CommandResult(TIMED_OUT if timed_out else code, text, seconds, timed_out)

    def _monitor(
        self, process: subprocess.Popen[bytes], output: "_Output", deadline: float
    ) -> str | None:
        """Waits for the command's exit or the deadline. Returns early with an exceeded limit."""
        next_usage_check = time.monotonic() + _USAGE_CHECK_SECONDS
        pause = _MAX_POLL_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            sources = [self._lifeline, output.pipe] if output.open else [self._lifeline]
            ready, _, _ = select.select(sources, [], [], pause)
            if self._lifeline in ready:
                raise DaemonDisconnectedError
            if ready:
                output.read()
            # The exit is usually a moment behind the end of the output.
            pause = 0.0002 if ready and not output.open else min(2 * pause, _MAX_POLL_SECONDS)
            if output.size > self._limits.output_bytes:
                return f"it printed over {self._limits.output_bytes >> 20:,} MB"
            if time.monotonic() > next_usage_check:
                if exceeded := self._exceeded_limit():
                    return exceeded
                next_usage_check = time.monotonic() + _USAGE_CHECK_SECONDS
        return None

    def _exceeded_limit(self) -> str | None:
        """Measures usage, because an rlimit applies to either one process or all of a user's."""
        processes = _descendants()
        if len(processes) > self._limits.processes:
            return f"it started over {self._limits.processes:,} processes"
        if sum(map(_private_memory, processes)) > self._limits.memory_bytes:
            return f"it used over {self._limits.memory_bytes >> 20:,} MB of memory"
        return None


class _Output:
    """Keeps the start and the end of the data from a pipe."""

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
            # Cut between words where possible: half a secret would not be redacted.
            start = kept[:_KEPT_BYTES].rsplit(maxsplit=1)[:1]
            end = kept[_KEPT_BYTES:].split(maxsplit=1)[-1:]
            kept = b"\n[...]\n".join(start + end)
        return kept.decode(errors="replace")


def _raise_disconnected(*_: object) -> None:
    raise DaemonDisconnectedError


def _kill_all(process: subprocess.Popen[bytes]) -> None:
    descendants = _descendants() if process.poll() is None else []
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    _kill(descendants)
    process.wait()
    with contextlib.suppress(ChildProcessError):  # Raised once no child is left.
        while True:
            if os.waitpid(-1, os.WNOHANG) == (0, 0):
                _kill(_descendants())


def _descendants() -> list[int]:
    import psutil  # Most commands end before this is needed, and leave nothing behind.

    return [child.pid for child in psutil.Process().children(recursive=True)]


def _kill(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def _private_memory(pid: int) -> int:
    import psutil

    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    return memory.rss - getattr(memory, "shared", 0)


def _lower_rlimit(limit: int, value: int) -> None:
    with contextlib.suppress(ValueError):  # It is lower already.
        resource.setrlimit(limit, (value, value))
