"""Lets a hang-up, `kill` or Ctrl+C stop git and its hooks at once, and Coase after it tidies up."""

import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 2


class Interruption:
    def __init__(self) -> None:
        self.signal: int | None = None
        self._process: psutil.Process | None = None

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold the signals back until the block ends. Under `nohup`, a hang-up stays ignored."""
        can_handle = threading.current_thread() is threading.main_thread()
        handled = [n for n in _SIGNALS if can_handle and signal.getsignal(n) != signal.SIG_IGN]
        previous = {number: signal.signal(number, self._receive) for number in handled}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
            if self.signal:
                signal.raise_signal(self.signal)

    def communicate(self, process: "subprocess.Popen[bytes]", input: bytes = b"") -> str:
        """Wait for a process, which a signal stops, and return what it printed."""
        self._process = psutil.Process(process.pid)
        if self.signal:
            stop_process(self._process)
        outputs = process.communicate(input)
        self._process = None
        return b"".join(filter(None, outputs)).decode(errors="replace")

    def _receive(self, number: int, _frame: object) -> None:
        self.signal = self.signal or number
        process, self._process = self._process, None
        if process:
            stop_process(process)


def stop_process(process: psutil.Process) -> None:
    """Stop a process, then its children. They may have had the signal too, and be tidying up."""
    with suppress(psutil.NoSuchProcess):
        children = process.children(recursive=True)
        process.terminate()
        for child in psutil.wait_procs(children, _GRACE_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                child.terminate()
