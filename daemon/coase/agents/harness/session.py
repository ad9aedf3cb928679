"""One session with a harness, from the start of its process to the end."""

import contextlib
import dataclasses
import math
from collections.abc import AsyncIterator, Callable, Sequence
from typing import cast

import acp
import anyio
from acp import schema
from acp.client.connection import ClientSideConnection
from anyio.abc import ObjectReceiveStream, TaskGroup
from pydantic import ValidationError

from coase.agents.harness.catalog import Harness
from coase.agents.harness.lines import Lines
from coase.agents.harness.listener import Listener
from coase.agents.harness.permissions import Policy
from coase.agents.harness.steps import Broke, LostError, Rested, Step, UnusableError
from coase.agents.harness.toolserver import SERVER, ToolServer
from coase.checkouts.lease import HarnessProcess, Lease
from coase.models.messages import ToolSpec
from coase.records.text import abridge, printable

_START_SECONDS = 180
_LAST_WORDS_SECONDS = 5
_FAULTS = (acp.RequestError, ValidationError, ConnectionError)


class Session:
    """What goes wrong in it comes as a step, like all else."""

    def __init__(
        self,
        connection: ClientSideConnection,
        stay: HarnessProcess,
        tools: ToolServer,
        group: TaskGroup,
        emit: Callable[[Step], None],
        steps: ObjectReceiveStream[Step],
        timeout: float,
    ) -> None:
        self.folder = stay.folder
        self.redact = stay.redact
        self._connection = connection
        self._stay = stay
        self._tools = tools
        self._group = group
        self._emit = emit
        self._steps = steps
        self._timeout = timeout
        self._id: str | None = None
        self._interruptible = False

    def prompt(self, text: str) -> None:
        """Set the harness to work, once it has rested."""
        self._group.start_soon(self._converse, text)

    async def interrupt(self) -> None:
        """Ask it to rest now."""
        if self._id and self._interruptible:
            self._interruptible = False
            await self._connection.cancel(session_id=self._id)

    async def next(self) -> Step:
        with anyio.move_on_after(self._timeout):
            return await self._steps.receive()
        fault = UnusableError if self._id is None else LostError
        return Broke(fault(f"It gave no sign of life for {self._timeout:g} seconds."))

    async def _converse(self, text: str) -> None:
        try:
            self._id = self._id or await self._open()
            self._interruptible = True
            block = schema.TextContentBlock(type="text", text=text)
            await self._connection.prompt(session_id=self._id, prompt=[block])
        except UnusableError as error:
            self._emit(Broke(error))
        except _FAULTS as error:
            lost = self._id and isinstance(error, ConnectionError)
            reason = abridge(self.redact(printable(await self._explain(error))), 2000)
            self._emit(Broke(LostError(reason) if lost else UnusableError(reason)))
        else:
            self._interruptible = False
            self._emit(Rested())

    async def _open(self) -> str:
        program, *arguments = self._tools.command
        server = schema.McpServerStdio(name=SERVER, command=program, args=arguments, env=[])
        with anyio.move_on_after(_START_SECONDS):
            greeting = await self._connection.initialize(protocol_version=acp.PROTOCOL_VERSION)
            if (version := greeting.protocol_version) != acp.PROTOCOL_VERSION:
                raise UnusableError(
                    f"It speaks version {version} of the protocol, not {acp.PROTOCOL_VERSION}."
                )
            opened = await self._connection.new_session(cwd=str(self.folder), mcp_servers=[server])
            return opened.session_id
        raise UnusableError(f"It did not start within {_START_SECONDS} seconds.")

    async def _explain(self, error: Exception) -> str:
        if isinstance(error, acp.RequestError):
            return f"It answered: {error}" + (f" ({error.data})" if error.data else "")
        if isinstance(error, ValidationError):
            return f"Its answer does not follow the protocol: {error}"
        last_words = b""
        with anyio.move_on_after(_LAST_WORDS_SECONDS):
            async for chunk in self._stay.errors:
                last_words += chunk
        return f"It ended. {last_words.decode(errors='replace')}".strip()


@contextlib.asynccontextmanager
async def open_session(
    harness: Harness, loan: Lease, specs: Sequence[ToolSpec]
) -> AsyncIterator[Session]:
    """Start the harness in the checkout. Leaving ends every process that it has started."""
    sender, steps = anyio.create_memory_object_stream[Step](math.inf)
    emit = sender.send_nowait
    with sender, steps, ToolServer(specs, emit) as tools:
        readable = (*harness.guest.readable, tools.socket.parent)
        guest = dataclasses.replace(harness.guest, readable=readable)
        async with loan.start_harness(guest) as stay:
            policy = Policy(stay.folder, harness.denied)
            client = cast(acp.Client, Listener(emit, policy, [each.name for each in specs]))
            connection = ClientSideConnection(client, Lines(stay.output, stay.input))
            try:
                async with anyio.create_task_group() as group:
                    await group.start(tools.serve)
                    yield Session(connection, stay, tools, group, emit, steps, harness.timeout)
                    group.cancel_scope.cancel()
            finally:
                with anyio.CancelScope(shield=True):
                    await connection.close()
