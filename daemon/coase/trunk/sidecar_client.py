"""Starts a sidecar process, sends it files and receives their scans."""

import contextlib
import pickle
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterable, Iterator

import anyio
from anyio.abc import UNIXSocketStream

from coase.records.files import File
from coase.trunk import sidecar
from coase.trunk.scan import Scan
from coase.trunk.secrets import SecretFinder

SIDECAR_ERRORS = (anyio.EndOfStream, anyio.BrokenResourceError, TimeoutError)
"""Raised when a sidecar has died or has stopped answering."""

_BUFFER_BYTES = 1024 * 1024  # Keeps the sidecar busy through the event loop's longest turn.
_START_TIMEOUT_SECONDS = 30
_SCAN_TIMEOUT_SECONDS = 30
_MIN_BYTES_PER_SECOND = 100_000


class SidecarClient:
    """The daemon's connection to one sidecar.

    Scans come back in the order that files were sent. One task may send while another receives, so
    neither process waits for the other.
    """

    def __init__(self, stream: UNIXSocketStream) -> None:
        self._stream = stream
        self._received = bytearray()

    @classmethod
    @contextlib.asynccontextmanager
    async def start(cls, secrets: SecretFinder) -> AsyncIterator["SidecarClient"]:
        """Run a sidecar for the block. Raises `OSError` or `SIDECAR_ERRORS` if it cannot start."""
        ours, theirs = socket.socketpair()
        with ours, _process(theirs):
            with contextlib.suppress(OSError):  # Linux caps a size that is too big; macOS fails.
                ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            async with await UNIXSocketStream.from_socket(ours) as stream:
                client = cls(stream)
                await stream.send(pickle.dumps(secrets))
                await client.receive(_START_TIMEOUT_SECONDS)
                yield client

    async def send(self, files: Iterable[tuple[str, File]]) -> None:
        requests = [(path, file.content, file.mode, scan_timeout(file)) for path, file in files]
        await self._stream.send(b"".join(map(pickle.dumps, requests)))

    async def receive(self, timeout: float) -> list[Scan]:
        """Wait for a scan and return all that are ready. Raises `TimeoutError` if none comes."""
        with anyio.fail_after(timeout):
            while not (scans := self._decode_scans()):
                self._received += await self._stream.receive()
        return scans

    def _decode_scans(self) -> list[Scan]:
        scans, received, start = [], self._received, sidecar.LENGTH_BYTES
        while len(received) >= (end := start + int.from_bytes(received[:start])):
            scans.append(Scan._make(pickle.loads(received[start:end])))
            del received[:end]
        return scans


def scan_timeout(file: File) -> int:
    """The seconds that a sidecar may spend on the file."""
    return _SCAN_TIMEOUT_SECONDS + len(file.content) // _MIN_BYTES_PER_SECOND


@contextlib.contextmanager
def _process(end: socket.socket) -> Iterator[None]:
    with end:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", sidecar.__name__],
            stdin=end.fileno(),
            process_group=0,  # Only the daemon should act on a terminal's Ctrl-C.
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()
