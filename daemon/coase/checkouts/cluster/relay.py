"""The actor: a pipe to one keeper on its node. When the actor ends, so does the keeper."""

import contextlib
import os
import subprocess
import sys

from coase.checkouts.cluster.messages import CHUNK_BYTES


class Relay:
    """One thread may read while another writes."""

    def __init__(self) -> None:
        keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "coase.checkouts.cluster.node_agent"],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert keeper.stdin and keeper.stdout
        self._input, self._output = keeper.stdin, keeper.stdout
        keeper.wait()  # It forks, and goes on as nobody's child.

    def read(self) -> bytes:
        """Empty once the keeper has exited."""
        return os.read(self._output.fileno(), CHUNK_BYTES)

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # What it said last is still to be read.
            self._input.write(data)
            self._input.flush()

    def hang_up(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
