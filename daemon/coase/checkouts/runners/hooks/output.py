"""Reads a wrapped program's output as it comes."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import TextIO


def follow(argv: Sequence[str], read: Callable[[str], None], *, errors: bool = False) -> int:
    """Passes each line of output to `read`, with standard error if asked. Returns the status."""
    stderr = subprocess.STDOUT if errors else None
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=stderr) as process:
        assert process.stdout
        for line in process.stdout:
            read(line.decode(errors="surrogateescape"))
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def show(text: str, stream: TextIO = sys.stdout) -> None:
    stream.buffer.write(text.encode(errors="surrogateescape"))
    stream.flush()
