"""Sends and receives JSON-RPC messages, one per line, as both ACP and MCP do."""

import contextlib
import json
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream

_MAX_LINE_BYTES = 64 << 20
_DISCONNECTED = (anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError)


class JsonLines:
    def __init__(self, source: ByteReceiveStream, sink: ByteSendStream) -> None:
        self._source = BufferedByteReceiveStream(source)
        self._sink = sink
        self._sending = anyio.Lock()

    async def send(self, message: dict[str, Any]) -> None:
        """Ignores a closed connection, which `receive` reports."""
        async with self._sending:
            with contextlib.suppress(*_DISCONNECTED):
                await self._sink.send(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> dict[str, Any] | None:
        """The next message, or None at the end of the stream. Skips banners and log lines."""
        while True:
            try:
                line = await self._source.receive_until(b"\n", _MAX_LINE_BYTES)
            except (anyio.IncompleteRead, anyio.DelimiterNotFound, *_DISCONNECTED):
                return None
            with contextlib.suppress(ValueError, RecursionError):
                message = json.loads(line.decode(errors="replace"))
                if isinstance(message, dict) and "jsonrpc" in message:
                    return message

    async def close(self) -> None:
        """Required by the ACP library. The streams are closed by whoever opened them."""
