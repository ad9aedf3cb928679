"""A process that carries out a run and is killed on the way. Importing this loads litellm."""

import itertools
import os
import signal
import sys
import threading

import anyio

from coase.config.places import Places
from coase.journal.store import Journal
from coase.models import backend
from coase.records.events import Event
from coase.records.runs import Caller, Document, Order
from coase.service.live_runs import LiveRuns
from tests.support.shell import eventually


def _others_are_idle():
    """A thread that is busy when the process forks leaves its locks held for ever."""
    frames = sys._current_frames().items()
    return all(
        each.f_code.co_name == "_worker" for id, each in frames if id != threading.get_ident()
    )


backend.load()
eventually(_others_are_idle)


class DoomedJournal(Journal):
    """Kills its process at a chosen write: just before it, just after, or some seconds later.

    Only writes that hold an event of the class `kind` are counted.
    """

    def __init__(self, path, write, delay, kind=Event):
        super().__init__(path)
        self._writes = itertools.count(1)
        self._fatal = write
        self._delay = delay
        self._kind = kind

    def append(self, run, entries):
        counts = any(isinstance(each.event, self._kind) for each in entries)
        fatal = counts and next(self._writes) == self._fatal
        if fatal and self._delay < 0:
            _die()
        stored = super().append(run, entries)
        if fatal and self._delay == 0:
            _die()
        if fatal:
            threading.Timer(self._delay, _die).start()
        return stored


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def live(root, environ, *doom):
    os.environ.update(environ)
    anyio.run(_start_or_resume, Places.around(root), *doom)


async def _start_or_resume(places, *doom):
    environ = dict(os.environ)
    with DoomedJournal(places.journal, *doom) as journal:
        async with LiveRuns.open(places, journal) as runs:
            if journal.runs():
                ledger = await runs.resume(None, Caller(environ=environ), str)
            else:
                spec = Document(path="SPEC.md", text="Do as the briefs say.\n")
                ledger = await runs.start(Order(environ=environ, documents=(spec,)), str)
            await ledger.until(lambda: ledger.state.phase != "running")
