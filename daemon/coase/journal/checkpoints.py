"""Copies of a run's state, so that a reader replays only the events after the latest one."""

import contextlib
import dataclasses
import io
import pickle
import re
import sys
import zlib
from fractions import Fraction
from pathlib import Path

from coase.journal.landings import Landings
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.records.record import Record

_MIN_CALLS = 100
_BYTES_PER_CALL = 1000  # A larger state is copied less often, so copies cost every call alike.
_MODULES = re.compile(r"coase\.(journal|records)\.\w+|builtins|collections|fractions")
_VALUES = (Record, Landings, Fraction, dict, list, set, tuple)


def _code_version() -> str:
    """Changes with the modules that define the state, even between releases."""
    package = Path(__file__).parent.parent
    files = sorted([*package.glob("journal/*.py"), *package.glob("records/*.py")])
    return f"{sys.hexversion}-{zlib.crc32(b''.join(map(Path.read_bytes, files)))}"


_VERSION = _code_version()  # At once, since an upgrade may replace the files under a daemon.


# @design(journal-is-truth v1)
class Checkpointer:
    """Copies a live run's state every so many model calls, which make most of its events."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._calls_left = _MIN_CALLS

    def count_call(self, state: RunState) -> None:
        """The state must be that of exactly the stored events. A failed write loses nothing."""
        self._calls_left -= 1
        if not self._calls_left:
            body = zlib.compress(pickle.dumps(state), level=0)  # Only to add a checksum.
            self._calls_left = max(_MIN_CALLS, len(body) // _BYTES_PER_CALL)
            with contextlib.suppress(OSError):
                self._journal.save_checkpoint(state.run, _VERSION, body)


def read_state(journal: Journal, run: str) -> RunState:
    """Returns what `RunState.read` does, but starts from the run's checkpoint if that is usable."""
    seq, state = 0, RunState(run)
    with contextlib.suppress(Exception):  # A damaged row or a foreign pickle can raise any error.
        if saved := journal.checkpoint(run, _VERSION):
            copy = _ValueUnpickler(io.BytesIO(zlib.decompress(saved.body))).load()
            if isinstance(copy, RunState) and copy.run == run:
                seq, state = saved.seq, copy
    return state.catch_up(journal, after=seq)


class _ValueUnpickler(pickle.Unpickler):
    """Builds only plain values, so that a journal from elsewhere can run no code."""

    def find_class(self, module: str, name: str) -> type:
        found = super().find_class(module, name) if _MODULES.fullmatch(module) else None
        if isinstance(found, type) and found.__module__ == module and _is_value(found):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a run's state.")


def _is_value(kind: type) -> bool:
    return issubclass(kind, _VALUES) or dataclasses.is_dataclass(kind)
