"""JSON messages, one to a line, as both protocols send them."""

import contextlib
import json
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream

_MAX_LINE_BYTES = 64 << 20
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError)


class Lines:
    def __init__(self, source: ByteReceiveStream, sink: ByteSendStream) -> None:
        self._source = BufferedByteReceiveStream(source)
        self._sink = sink
        self._sending = anyio.Lock()

    async def send(self, message: dict[str, Any]) -> None:
        """That the other end has gone is for `receive` to find."""
        async with self._sending:
            with contextlib.suppress(*_GONE):
                await self._sink.send(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> dict[str, Any] | None:
        """None at the end. Banners, logs and other lines that are no message are passed over."""
        while True:
            try:
                line = await self._source.receive_until(b"\n", _MAX_LINE_BYTES)
            except (anyio.IncompleteRead, anyio.DelimiterNotFound, *_GONE):
                return None
            with contextlib.suppress(ValueError, RecursionError):
                message = json.loads(line.decode(errors="replace"))
                if isinstance(message, dict) and "jsonrpc" in message:
                    return message

    async def close(self) -> None:
        """The streams are closed by whoever opened them."""
