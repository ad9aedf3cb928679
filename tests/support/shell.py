"""The `coase` command as a user has it: a real process, with a home of its own."""

import contextlib
import json
import os
import pty
import select
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from coase.api import lifetime
from coase.config.places import NoRepositoryError, Places
from tests.support.repositories import GIT_ENVIRONMENT

# A test runner that was started in the background hands SIGINT down as ignored.
_HEEDING_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
COASE = [sys.executable, "-c", f"{_HEEDING_CTRL_C}; from coase.cli.main import main; main()"]
PATIENCE = 120

# Makes the terminal the session's own, so that a typed Ctrl-C becomes a signal.
_CONTROLLED = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def eventually(condition: Callable[[], Any]) -> Any:
    """The condition's first true value. Another process makes it so, and gives no other sign."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def cache_bytecode(folder: Path) -> None:
    """In later shells a command, from its second start, is as quick as an installed one."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))


class Shell:
    """Leaving it stops the daemon."""

    def __init__(self, folder: Path, home: Path) -> None:
        self.folder = folder
        unwanted = ("_API_KEY", "_AUTH_TOKEN", "NO_COLOR", "COLUMNS", "LINES")
        self.environ = {
            **{name: value for name, value in os.environ.items() if not name.endswith(unwanted)},
            **GIT_ENVIRONMENT,
            "XDG_CONFIG_HOME": str(home / "config"),
            "XDG_CACHE_HOME": str(home / "cache"),
            "TERM": "xterm",
        }

    def __enter__(self) -> "Shell":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(NoRepositoryError):
            lifetime.dismiss(self.places)

    @property
    def places(self) -> Places:
        return Places.around(self.folder)

    def start(self, *arguments: str, **options: Any) -> subprocess.Popen[str]:
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [*COASE, *arguments], cwd=self.folder, env=self.environ, text=True, **streams | options
        )

    def coase(self, *arguments: str, expect: int = 0, input: str = "") -> str:
        """Standard output; or standard error, where a refusal is expected."""
        with self.start(*arguments, stdin=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(input, timeout=PATIENCE)
            finally:
                process.kill()
        assert process.returncode == expect and "Traceback" not in errors, output + errors
        return errors if expect == 2 else output

    def json(self, *arguments: str, **options: Any) -> Any:
        return json.loads(self.coase(*arguments, "--json", **options))

    @contextlib.contextmanager
    def terminal(self, *arguments: str) -> Iterator["Terminal"]:
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        with subprocess.Popen(
            [sys.executable, "-c", _CONTROLLED, *COASE, *arguments],
            cwd=self.folder,
            env=self.environ,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        ) as process:
            os.close(theirs)
            try:
                yield Terminal(ours, process)
            finally:
                process.kill()
                os.close(ours)


class Terminal:
    def __init__(self, descriptor: int, process: subprocess.Popen[bytes]) -> None:
        self._descriptor = descriptor
        self._process = process
        self._received = b""

    @property
    def shown(self) -> str:
        return self._received.decode(errors="replace")

    def expect(self, text: str) -> None:
        while text not in self.shown:
            assert self._read(), f"{text!r} was never shown:\n{self.shown}"

    def type(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    def exit_status(self) -> int:
        while self._read():
            pass
        return self._process.wait(PATIENCE)

    def _read(self) -> bool:
        assert select.select([self._descriptor], [], [], PATIENCE)[0], self.shown
        try:
            data = os.read(self._descriptor, 2**16)
        except OSError:  # Linux's way to say that the other side has closed.
            return False
        self._received += data
        return bool(data)
