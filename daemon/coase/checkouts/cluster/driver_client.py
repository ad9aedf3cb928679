"""The daemon's end of its Ray driver."""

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

from coase.checkouts.cluster.messages import Clear, Look, Survey
from coase.checkouts.jobs import frame
from coase.checkouts.processes.local import SEVERED, next_message, see_off
from coase.records.errors import ClusterError

_ANSWER_SECONDS = 150
_GRACE_SECONDS = 10
_FOR_RAY = ("HOME", "PATH", "TMPDIR")


class Channel:
    """One conversation: with the driver, or through it with a keeper."""

    def __init__(self, stream: UNIXSocketStream) -> None:
        self._stream = stream
        self._replies = BufferedByteReceiveStream(stream)

    @property
    def is_severed(self) -> bool:
        """Only between conversations, when nothing but the end can arrive."""
        raw = self._stream.extra(SocketAttribute.raw_socket)
        try:
            raw.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    async def send(self, message: object) -> None:
        await self._stream.send(frame(message))

    async def receive(self) -> object:
        return await next_message(self._replies)

    async def hang_up(self) -> None:
        """Wait for the other end to do the same, even when cancelled."""
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            with contextlib.suppress(anyio.BrokenResourceError, OSError):
                await self._stream.send_eof()
                async for _ in self._stream:
                    pass

    async def aclose(self) -> None:
        await self._stream.aclose()


class Link:
    def __init__(self, address: str, control: UNIXSocketStream) -> None:
        self.address = address
        self._control = control
        self._turn = anyio.Lock()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, address: str, environ: Mapping[str, str], *, sandboxed: bool
    ) -> AsyncIterator["Link"]:
        """The first `survey` is what connects. No actor outlives this."""
        if not importlib.util.find_spec("ray"):
            raise ClusterError(
                "`cluster.address` needs Coase's `cluster` extra. "
                "Run `pip install 'coase[cluster]'`."
            )
        argv = [sys.executable, "-P", "-m", "coase.checkouts.cluster.driver", address]
        variables = {k: v for k, v in environ.items() if k in _FOR_RAY or k.startswith("RAY_")}
        async with contextlib.AsyncExitStack() as stack:
            control, theirs = await _pair()
            with theirs, anyio.CancelScope(shield=True):
                driver = await anyio.open_process(
                    [*argv, "sandboxed" if sandboxed else "bare"],
                    cwd="/",  # Ray puts it on the path of every actor.
                    env=variables | {"RAY_USAGE_STATS_ENABLED": "0"},
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            stack.push_async_callback(see_off, driver)
            yield cls(address, await stack.enter_async_context(control))

    async def survey(self) -> Survey:
        with anyio.move_on_after(_ANSWER_SECONDS):
            return cast(Survey, await self._ask(Look()))
        raise ClusterError(
            f"The Ray cluster at {self.address} gave no answer in {_ANSWER_SECONDS} s. "
            "See whether `ray status` reaches it."
        )

    async def clear(self, workspace: str, *, dry_run: bool) -> int:
        """On the nodes that the last survey found fit. Returns how many bytes they had."""
        return cast(int, await self._ask(Clear(workspace, dry_run)))

    async def channel(self) -> Channel:
        ours, theirs = await _pair()
        with theirs:
            try:
                async with self._turn:
                    await self._control.send_fds(b".", [theirs.fileno()])
            except BaseException:
                await ours.aclose()
                raise
        return Channel(ours)

    async def _ask(self, request: Look | Clear) -> object:
        try:
            async with contextlib.aclosing(await self.channel()) as channel:
                await channel.send(request)
                return await channel.receive()
        except SEVERED:
            raise ClusterError(
                f"The connection to the Ray cluster at {self.address} was lost. "
                "See whether `ray status` reaches it."
            ) from None


async def _pair() -> tuple[UNIXSocketStream, socket.socket]:
    ours, theirs = socket.socketpair()
    return await UNIXSocketStream.from_socket(ours), theirs
