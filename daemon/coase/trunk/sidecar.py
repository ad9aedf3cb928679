"""The sidecar: a process that scans files for the daemon. `scan_pool` starts it.

Its standard input is a socket. It reads a pickled `SecretFinder` and then pickled requests, and
answers each request in order with a length and a pickled scan. It imports the grammars and little
else, and exits when the daemon's end of the socket closes.
"""

import contextlib
import os
import pickle
import signal
import socket
import sys

from coase.records.files import File
from coase.trunk.scan import Scan, Scanner

LENGTH_BYTES = 4
_NICENESS = 10  # Every landing waits for the daemon, so the daemon gets a core first.


def _serve(daemon: socket.socket) -> None:
    def answer(scan: Scan) -> None:
        data = pickle.dumps(tuple(scan))  # Pickling the class would cost more than the contents.
        daemon.sendall(len(data).to_bytes(LENGTH_BYTES) + data)

    requests = daemon.makefile("rb")
    scanner = Scanner(pickle.load(requests))
    answer(Scan(()))  # Tells the daemon that the sidecar is ready.
    while True:
        path, content, mode, timeout = pickle.load(requests)
        # If the daemon dies, a hung parser never sees the socket close. SIGALRM kills it, even
        # in C code.
        signal.alarm(timeout)
        scan = scanner.scan(path, File(content, mode))
        signal.alarm(0)
        answer(scan)


if __name__ == "__main__":
    os.nice(_NICENESS)
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        _serve(socket.socket(fileno=sys.stdin.fileno()))
