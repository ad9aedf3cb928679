"""The process that runs a guest, and ends all of it when the daemon hangs up or is killed.

The keeper cannot: it has to go on answering for the checkout's files meanwhile.
"""

import contextlib
import math
import os
import sys

from coase.checkouts.jobs import HarnessLaunch, receive
from coase.checkouts.processes.launcher import AbandonedError, Launcher


def serve(lifeline: int) -> None:
    """Takes an invocation, leaves its input and output to the guest, and says how that ended."""
    guest: HarnessLaunch = receive(sys.stdin.fileno())
    launcher = Launcher(guest.limits, lifeline)
    try:
        ended = launcher.run(guest.argv, guest.folder, guest.variables, math.inf, converses=True)
    except OSError as error:
        sys.exit(f"It cannot be run: {error}")
    os.close(sys.stdout.fileno())  # Only then does the daemon read what follows.
    sys.stderr.buffer.write(f"Exit status {ended.exit_code}.\n{ended.output}".encode())
    sys.stderr.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(AbandonedError, EOFError, BrokenPipeError):
        serve(int(sys.argv[1]))
