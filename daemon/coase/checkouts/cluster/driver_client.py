"""Starts the Ray driver process, and sends it the daemon's requests."""

import contextlib
import importlib.util
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from typing import cast

import anyio
from anyio.abc import SocketAttribute, UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from coase.checkouts.cluster.messages import ClearRequest, ClusterSurvey, SurveyRequest
from coase.checkouts.processes.framing import frame
from coase.checkouts.processes.local import DISCONNECT_ERRORS, close_process, read_reply
from coase.records.errors import ClusterError

_ANSWER_SECONDS = 150
_GRACE_SECONDS = 10
_INHERITED_VARIABLES = ("HOME", "PATH", "TMPDIR")


class DriverChannel:
    """A connection to the driver or, through it, to a checkout's process on a node."""

    def __init__(self, stream: UNIXSocketStream) -> None:
        self._stream = stream
        self._replies = BufferedByteReceiveStream(stream)

    @property
    def is_disconnected(self) -> bool:
        """Valid only between requests, when any readable event means a disconnection."""
        raw = self._stream.extra(SocketAttribute.raw_socket)
        try:
            raw.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    async def send(self, message: object) -> None:
        await self._stream.send(frame(message))

    async def receive(self) -> object:
        return await read_reply(self._replies)

    async def disconnect(self) -> None:
        """Closes this end and waits for the other end to close, even when cancelled."""
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            with contextlib.suppress(anyio.BrokenResourceError, OSError):
                await self._stream.send_eof()
                async for _ in self._stream:
                    pass

    async def aclose(self) -> None:
        await self._stream.aclose()


class DriverClient:
    def __init__(self, address: str, control: UNIXSocketStream) -> None:
        self.address = address
        self._control = control
        self._send_lock = anyio.Lock()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, address: str, environ: Mapping[str, str], *, sandboxed: bool
    ) -> AsyncIterator["DriverClient"]:
        """Starts the driver, which connects at the first `survey`. No actor outlives the block."""
        if not importlib.util.find_spec("ray"):
            raise ClusterError(
                "`cluster.address` needs Coase's `cluster` extra. "
                "Run `pip install 'coase[cluster]'`."
            )
        argv = [sys.executable, "-P", "-m", "coase.checkouts.cluster.driver", address]
        variables = {
            k: v for k, v in environ.items() if k in _INHERITED_VARIABLES or k.startswith("RAY_")
        }
        async with contextlib.AsyncExitStack() as stack:
            control, theirs = await _socket_pair()
            with theirs, anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    [*argv, "sandboxed" if sandboxed else "bare"],
                    cwd="/",  # Ray puts it on the path of every actor.
                    env=variables | {"RAY_USAGE_STATS_ENABLED": "0"},
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            stack.push_async_callback(close_process, process)
            yield cls(address, await stack.enter_async_context(control))

    async def survey(self) -> ClusterSurvey:
        with anyio.move_on_after(_ANSWER_SECONDS):
            return cast(ClusterSurvey, await self._ask(SurveyRequest()))
        raise ClusterError(
            f"The Ray cluster at {self.address} gave no answer in {_ANSWER_SECONDS} s. "
            "See whether `ray status` reaches it."
        )

    async def clear(self, workspace: str, *, dry_run: bool) -> int:
        """Clears a workspace from the last survey's usable nodes. Returns the bytes it took."""
        return cast(int, await self._ask(ClearRequest(workspace, dry_run)))

    async def channel(self) -> DriverChannel:
        ours, theirs = await _socket_pair()
        with theirs:
            try:
                async with self._send_lock:
                    await self._control.send_fds(b".", [theirs.fileno()])
            except BaseException:
                await ours.aclose()
                raise
        return DriverChannel(ours)

    async def _ask(self, request: SurveyRequest | ClearRequest) -> object:
        try:
            async with contextlib.aclosing(await self.channel()) as channel:
                await channel.send(request)
                return await channel.receive()
        except DISCONNECT_ERRORS:
            raise ClusterError(
                f"The connection to the Ray cluster at {self.address} was lost. "
                "See whether `ray status` reaches it."
            ) from None


async def _socket_pair() -> tuple[UNIXSocketStream, socket.socket]:
    ours, theirs = socket.socketpair()
    return await UNIXSocketStream.from_socket(ours), theirs
