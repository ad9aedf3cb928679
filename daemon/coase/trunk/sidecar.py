"""A process that scans files, since a parser holds Python's lock and would stop the daemon.

It imports the grammars and little else, and ends when the daemon's end of its socket closes.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeAlias

from coase.records.files import File
from coase.trunk.scan import Scan, Scanner
from coase.trunk.secrets import Secrets

Files: TypeAlias = Sequence[tuple[str, File]]

_NICENESS = 5  # Every landing waits for the daemon, which must not wait for a core.


class Sidecar:
    """The daemon's end. Its questions block, and raise `OSError` or `EOFError` if it is dead."""

    def __init__(self) -> None:
        self._asking = threading.Lock()
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                process_group=0,  # A terminal's Ctrl-C is for its parent to act on.
            )

    def prepare(self, secrets: Secrets) -> None:
        """Returns once the process is up."""
        self._ask(secrets)

    def scan(self, files: Files, seconds: int) -> list[Scan]:
        """The process ends itself if this takes longer than `seconds`."""
        scans: list[Scan] = self._ask((files, seconds))
        return scans

    def close(self) -> None:
        """Ends any question that another thread is asking."""
        self._process.kill()
        self._process.wait()
        with self._asking:
            self._connection.close()

    def _ask(self, question: object) -> Any:
        with self._asking:
            self._connection.send(question)
            return self._connection.recv()


def _answer(daemon: Connection) -> None:
    scanner = Scanner(daemon.recv())
    daemon.send(None)
    while True:
        files, seconds = daemon.recv()
        # A parser that hangs would never see the socket close. This signal kills even in C code.
        signal.alarm(seconds)
        scans = [scanner.scan(path, file) for path, file in files]
        signal.alarm(0)
        daemon.send(scans)


if __name__ == "__main__":
    os.nice(_NICENESS)
    with contextlib.suppress(EOFError, OSError):
        _answer(Connection(sys.stdin.fileno()))
