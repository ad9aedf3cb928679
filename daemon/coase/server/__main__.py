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

# macOS may refuse more than the second, whatever its hard limit.
_MAX_OPEN_FILES = (65_536, 10_240)
# Each call in flight holds hundreds of objects, none of them garbage. At Python's thresholds, a
# thousand agents would be stopped several times a turn for a full collection that frees nothing.
COLLECTION_THRESHOLDS = (10_000, 1, 100)


def main(root: str, lock: str, listener: str) -> None:
    for descriptor in (lock, listener):
        os.set_inheritable(int(descriptor), False)
    os.write(int(lock), b"%d\n" % os.getpid())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("coase").setLevel(logging.INFO)
    _raise_file_limit()
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    try:
        anyio.run(serve, Places.around(Path(root)), int(lock), socket.socket(fileno=int(listener)))
    except CoaseError as error:
        sys.exit(str(error))
    # All is saved. A normal exit would wait for litellm to load, and keep the lock meanwhile.
    os._exit(0)


def _raise_file_limit() -> None:
    """Allows a connection for each agent that waits for a model."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in _MAX_OPEN_FILES:
        wanted = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        with contextlib.suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
