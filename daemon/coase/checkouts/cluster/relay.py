"""The Ray actor: a pipe to one checkout's process on its node, which ends when the actor does."""

import contextlib
import os
import subprocess
import sys

from coase.checkouts.cluster.messages import CHUNK_BYTES


class Relay:
    """One thread may read while another writes."""

    def __init__(self) -> None:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "coase.checkouts.cluster.node_agent"],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        process.wait()  # It forks, and continues as an orphan.

    def read(self) -> bytes:
        """Returns no bytes once the process has exited."""
        return os.read(self._output.fileno(), CHUNK_BYTES)

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # Its last reply can still be read.
            self._input.write(data)
            self._input.flush()

    def disconnect(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._input.close()
