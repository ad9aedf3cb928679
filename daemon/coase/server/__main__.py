"""`python -m coase.server ROOT LOCK SOCKET`, as `coase.api.process.launch` starts it."""

import contextlib
import gc
import logging
import os
import resource
import socket
import sys
from pathlib import Path

import anyio

from coase.config.places import Places
from coase.records.errors import CoaseError
from coase.server.daemon import serve

_MOST_FILES = (65_536, 10_240)  # macOS may refuse more than the second, whatever its hard limit.
# Each call in flight holds hundreds of objects, none of them garbage. At Python's thresholds, a
# thousand agents would be stopped several times a turn for a full collection that frees nothing.
COLLECTION_THRESHOLDS = (10_000, 1, 100)


def main(root: str, lock: str, listener: str) -> None:
    for descriptor in (lock, listener):
        os.set_inheritable(int(descriptor), False)
    os.write(int(lock), b"%d\n" % os.getpid())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("coase").setLevel(logging.INFO)
    _allow_many_files()
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    try:
        anyio.run(serve, Places.around(Path(root)), int(lock), socket.socket(fileno=int(listener)))
    except CoaseError as error:
        sys.exit(str(error))
    # All is put away. The interpreter would wait for litellm to load, and keep the lock meanwhile.
    os._exit(0)


def _allow_many_files() -> None:
    """Each agent that waits for a model holds a connection."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for most in _MOST_FILES:
        wanted = most if hard == resource.RLIM_INFINITY else min(most, hard)
        with contextlib.suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
