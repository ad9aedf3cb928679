"""Standard input, read on the event loop. pygls's own reader crosses to a thread for each line."""

import contextlib
import os

import anyio

_CHUNK = 1 << 16


class StandardInput:
    """At the end of the input, each method returns what is left, and then nothing."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    async def readline(self) -> bytes:
        while b"\n" not in self._buffer and await self._fill():
            pass
        return self._take(self._buffer.find(b"\n") + 1 or len(self._buffer))

    async def readexactly(self, n: int) -> bytes:
        while len(self._buffer) < n and await self._fill():
            pass
        return self._take(n)

    async def _fill(self) -> bool:
        with contextlib.suppress(PermissionError):  # A regular file cannot be polled, but is ready.
            await anyio.wait_readable(0)
        chunk = os.read(0, _CHUNK)
        self._buffer += chunk
        return bool(chunk)

    def _take(self, length: int) -> bytes:
        taken = bytes(self._buffer[:length])
        del self._buffer[:length]
        return taken
