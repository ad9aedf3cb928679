"""`python -m coase.server ROOT LOCK SOCKET`, as `coase.api.process.launch` starts it."""

import gc
import logging
import os
import socket
import sys
from pathlib import Path

import anyio

from coase.config.open_files import raise_open_file_limit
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
    raise_open_file_limit(*_MAX_OPEN_FILES)
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    try:
        anyio.run(serve, Places.around(Path(root)), int(lock), socket.socket(fileno=int(listener)))
    except CoaseError as error:
        sys.exit(str(error))
    # All is saved. A normal exit would wait for litellm to load, and keep the lock meanwhile.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
