"""The child process that runs a harness, and kills it when the daemon disconnects or dies.

The checkout's own process cannot do this, because it must keep syncing files meanwhile.
"""

import contextlib
import math
import os
import sys

from coase.checkouts.jobs import HarnessLaunch
from coase.checkouts.processes.framing import receive
from coase.checkouts.processes.launcher import DaemonDisconnectedError, Launcher


def serve(lifeline: int) -> None:
    """Reads a `HarnessLaunch`, gives the harness its input and output, and reports its exit."""
    harness: HarnessLaunch = receive(sys.stdin.fileno())
    launcher = Launcher(harness.limits, lifeline)
    try:
        result = launcher.run(
            harness.argv, harness.folder, harness.variables, math.inf, interactive=True
        )
    except OSError as error:
        sys.exit(f"The harness cannot be started: {error}")
    os.close(sys.stdout.fileno())  # Only then does the daemon read what follows.
    sys.stderr.buffer.write(f"Exit status {result.exit_code}.\n{result.output}".encode())
    sys.stderr.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(DaemonDisconnectedError, EOFError, BrokenPipeError):
        serve(int(sys.argv[1]))
