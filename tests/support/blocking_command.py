"""A command that reports which node it is on, and then blocks until the test answers it."""

import contextlib
import socket
from pathlib import Path

from tests.support.programs import need
from tests.support.shell import PATIENCE


class RunningCommand:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self._connection = connection
        with connection.makefile() as lines:
            self.node = Path(lines.readline().strip()).name

    def answer(self, text):
        """The command prints this, and succeeds."""
        with self._connection:
            self._connection.sendall(text.encode())

    def wait_until_ended(self):
        assert self._connection.recv(1) == b""


class BlockingCommand(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._listener.settimeout(PATIENCE)
        self.port = self._listener.getsockname()[1]
        script = f"exec 3<>/dev/tcp/127.0.0.1/{self.port}; echo $HOME >&3; cat <&3"
        self.command = f"{need('bash')} -c '{script}'"

    def accept(self):
        return RunningCommand(self.enter_context(self._listener.accept()[0]))
