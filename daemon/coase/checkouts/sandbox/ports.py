"""Forwards this machine's loopback ports into a sandbox that has no network."""

import contextlib
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

# Runs first inside the sandbox. It hands out its listening sockets, then becomes the command.
_LISTEN = """
import os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel:
    for port in map(int, sys.argv[2].split()):
        for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            try:
                with socket.create_server((host, port), family=family) as listener:
                    socket.send_fds(channel, [b"."], [listener.fileno()])
            except OSError as error:
                if family == socket.AF_INET:
                    print(f"[Port {port} is not forwarded: {error.strerror}]", flush=True)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(sys.argv[3], sys.argv[3:])
"""


class PortForwarder:
    """Serves one command, which must start with `prefix` and inherit `descriptor`."""

    def __init__(self, ports: Sequence[int]) -> None:
        channel, self._inside = socket.socketpair()
        self._sockets = [channel]
        self.descriptor = self._inside.fileno()
        python = str(Path(sys.executable).resolve())
        self.prefix = [python, "-ISc", _LISTEN, str(self.descriptor), " ".join(map(str, ports))]
        _in_thread(self._receive, channel)

    def close(self) -> None:
        self._inside.close()
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _receive(self, channel: socket.socket) -> None:
        with channel:
            while descriptors := socket.recv_fds(channel, 1, 1)[1]:
                listener = socket.socket(fileno=descriptors[0])
                self._sockets.append(listener)
                _in_thread(self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        with listener:
            while True:
                _in_thread(self._connect, listener.accept()[0])

    def _connect(self, client: socket.socket) -> None:
        with client, socket.create_connection(("localhost", client.getsockname()[1])) as server:
            self._sockets.append(server)
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = _in_thread(_copy, server, client)
            _copy(client, server)
            replies.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    sink.shutdown(socket.SHUT_WR)


def _in_thread(work: Callable[..., None], *sockets: socket.socket) -> threading.Thread:
    def until_closed() -> None:
        with contextlib.suppress(OSError):
            work(*sockets)

    thread = threading.Thread(target=until_closed, daemon=True)
    thread.start()
    return thread
