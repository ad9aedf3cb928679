"""Frames messages on the pipes between the daemon and its child processes."""

import os
import pickle
import sys
from typing import Any

HEADER_BYTES = 8


def frame(message: object) -> bytes:
    """Encodes a message. Pickle is safe, since both ends run this code outside the sandbox."""
    body = pickle.dumps(message)
    return len(body).to_bytes(HEADER_BYTES) + body


def send(message: object) -> None:
    """Sends a message from a child process to the daemon."""
    sys.stdout.buffer.write(frame(message))
    sys.stdout.buffer.flush()


def receive(pipe: int) -> Any:
    """Reads exactly one message. Raises `EOFError` if the other end has disconnected."""
    return pickle.loads(_read_exactly(int.from_bytes(_read_exactly(HEADER_BYTES, pipe)), pipe))


def _read_exactly(size: int, pipe: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (chunk := os.read(pipe, min(size - len(data), 1 << 20))):
            raise EOFError
        data += chunk
    return data
