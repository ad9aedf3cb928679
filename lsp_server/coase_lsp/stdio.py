"""Standard input, read on the event loop. pygls's own reader crosses to a thread for each line."""

import contextlib
import os

import anyio

_CHUNK = 1 << 16


class StandardInput:
    """At the end of the input, each method returns what is left, and then nothing."""

    def __init__(self) -> None:
        self._held = bytearray()

    async def readline(self) -> bytes:
        while b"\n" not in self._held and await self._fill():
            pass
        return self._take(self._held.find(b"\n") + 1 or len(self._held))

    async def readexactly(self, n: int) -> bytes:
        while len(self._held) < n and await self._fill():
            pass
        return self._take(n)

    async def _fill(self) -> bool:
        with contextlib.suppress(PermissionError):  # A plain file cannot be waited on, nor need be.
            await anyio.wait_readable(0)
        chunk = os.read(0, _CHUNK)
        self._held += chunk
        return bool(chunk)

    def _take(self, length: int) -> bytes:
        taken = bytes(self._held[:length])
        del self._held[:length]
        return taken
