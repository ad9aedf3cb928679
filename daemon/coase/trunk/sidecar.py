"""A process that scans files, since a parser holds Python's lock and would stop the daemon.

Files stream in and their scans stream out in the same order, so neither end waits for the other.
It imports the grammars and little else, and ends when the daemon's end of its socket closes.
"""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterable, Iterator

import anyio
from anyio.abc import UNIXSocketStream

from coase.records.files import File
from coase.trunk.scan import Scan, Scanner
from coase.trunk.secrets import SecretFinder

GONE = (anyio.EndOfStream, anyio.BrokenResourceError)
"""What a sidecar that has died raises."""

_NICENESS = 10  # Every landing waits for the daemon, which must not wait for a core.
_BUFFER_BYTES = 1024 * 1024  # Work enough for the longest turn of the daemon's event loop.
_LENGTH_BYTES = 4
_STARTING_SECONDS = 30
_PATIENCE_SECONDS = 30
_SLOWEST_BYTES_A_SECOND = 100_000


class Sidecar:
    """The daemon's end. One task may send while another receives."""

    def __init__(self, stream: UNIXSocketStream) -> None:
        self._stream = stream
        self._received = bytearray()

    @classmethod
    @contextlib.asynccontextmanager
    async def started(cls, secrets: SecretFinder) -> AsyncIterator["Sidecar"]:
        """Raises `OSError`, or one of `GONE`, if the process does not come up."""
        ours, theirs = socket.socketpair()
        with ours, _process(theirs):
            with contextlib.suppress(OSError):  # Where Linux gives less, macOS refuses.
                ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            async with await UNIXSocketStream.from_socket(ours) as stream:
                sidecar = cls(stream)
                with anyio.fail_after(_STARTING_SECONDS):
                    await stream.send(pickle.dumps(secrets))
                    await sidecar.receive()
                yield sidecar

    async def send(self, files: Iterable[tuple[str, File]]) -> None:
        questions = [(path, file.content, file.mode, _patience(file)) for path, file in files]
        await self._stream.send(b"".join(map(pickle.dumps, questions)))

    async def receive(self) -> list[Scan]:
        """The scans that are ready, of which there is at least one."""
        while not (scans := self._take_answers()):
            self._received += await self._stream.receive()
        return scans

    def _take_answers(self) -> list[Scan]:
        answers, received = [], self._received
        while len(received) >= (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
            answers.append(Scan._make(pickle.loads(received[_LENGTH_BYTES:end])))
            del received[:end]
        return answers


@contextlib.contextmanager
def _process(end: socket.socket) -> Iterator[None]:
    with end:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=end.fileno(),
            process_group=0,  # A terminal's Ctrl-C is for its parent to act on.
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _patience(file: File) -> int:
    return _PATIENCE_SECONDS + len(file.content) // _SLOWEST_BYTES_A_SECOND


def _serve(daemon: socket.socket) -> None:
    def answer(scan: Scan) -> None:
        data = pickle.dumps(tuple(scan))  # Naming its class would cost more than all the rest.
        daemon.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)

    questions = daemon.makefile("rb")
    scanner = Scanner(pickle.load(questions))
    answer(Scan(()))  # To say that it is up.
    while True:
        path, content, mode, seconds = pickle.load(questions)
        # A parser that hangs would never see the socket close. This signal kills even in C code.
        signal.alarm(seconds)
        scan = scanner.scan(path, File(content, mode))
        signal.alarm(0)
        answer(scan)


if __name__ == "__main__":
    os.nice(_NICENESS)
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        _serve(socket.socket(fileno=sys.stdin.fileno()))
