"""The swarm's tools, served to one harness over MCP."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import anyio
from anyio.abc import SocketStream, TaskStatus
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp import types
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from coase.agents.harness.lines import Lines
from coase.agents.harness.steps import Called, Step
from coase.models.messages import ToolSpec

SERVER = "coase"
LATER = "The answer comes as your next message. End your turn now, without another call."
# A harness gives a call up after a minute or less, and a check can take longer.
PATIENCE_SECONDS = 25.0

# Every harness can start a server on standard input and output. This one leads to the daemon.
_RELAY = """
import os, socket, sys, threading
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(sys.argv[1])
def ask():
    while chunk := os.read(0, 1 << 16):
        daemon.sendall(chunk)
    os._exit(0)
threading.Thread(target=ask, daemon=True).start()
while chunk := daemon.recv(1 << 16):
    sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()
"""


class ToolServer:
    """Each has a socket of its own, in a folder that only its harness's sandbox shows."""

    def __init__(self, specs: Sequence[ToolSpec], emit: Callable[[Step], None]) -> None:
        self._specs = specs
        self._emit = emit
        self._server = Server[Any](SERVER, on_list_tools=self._list, on_call_tool=self._call)
        # Not in the cache folder, since a socket's path has only about 100 bytes.
        self._folder = tempfile.TemporaryDirectory(prefix="coase-tools-", dir="/tmp")
        self.socket = Path(self._folder.name, "socket")
        self.command = [str(Path(sys.executable).resolve()), "-ISc", _RELAY, str(self.socket)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._folder.cleanup()

    async def serve(self, *, task_status: TaskStatus[None]) -> None:
        async with await anyio.create_unix_listener(self.socket) as listener:
            task_status.started()
            await listener.serve(self._attend)

    async def _attend(self, connection: SocketStream) -> None:
        lines = Lines(connection, connection)
        to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
        from_server, replies = anyio.create_memory_object_stream[SessionMessage]()
        options = self._server.create_initialization_options()
        with to_server, requests, from_server, replies:
            async with connection, anyio.create_task_group() as group:
                group.start_soon(self._server.run, requests, from_server, options)
                group.start_soon(_send_all, replies, lines)
                while message := await lines.receive():
                    with contextlib.suppress(ValidationError):
                        request = types.jsonrpc_message_adapter.validate_python(message)
                        await to_server.send(SessionMessage(request))
                group.cancel_scope.cancel()

    async def _list(self, context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=each.name, description=each.description, input_schema=each.parameters
                )
                for each in self._specs
            ]
        )

    async def _call(
        self, context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """The call is carried out elsewhere, so it is never cut short by a harness giving up."""
        self._emit(call := Called(params.name, params.arguments or {}))
        try:
            with anyio.move_on_after(PATIENCE_SECONDS):
                await call.answered.wait()
        finally:
            call.waiting = False
        return types.CallToolResult(content=[types.TextContent(text=call.answer or LATER)])


async def _send_all(replies: MemoryObjectReceiveStream[SessionMessage], lines: Lines) -> None:
    with replies:  # Or the server would wait, as it shuts down, to send its last words.
        async for reply in replies:
            message = reply.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
            await lines.send(message)
