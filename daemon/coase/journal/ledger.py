"""One run's part of the journal, kept live."""

import time
from collections.abc import Callable, Sequence

import anyio
import anyio.to_thread

from coase.journal.state import RunState
from coase.journal.store import Entry, Journal
from coase.journal.transcript import Transcript
from coase.records.events import CallReserved, CallSettled, Event, RunResumed, RunStarted
from coase.records.turns import AgentEvent

# These come with every turn of every agent, and change nothing that anyone waits for.
_QUIET = (AgentEvent, CallReserved, CallSettled)
_BREATH_SECONDS = 0.01
_BREATH_SECONDS_PER_TASK = 0.0002


# @design(journal-is-truth v1)
class Ledger:
    """Records a run's events, folds them into its state, and wakes whoever waits on that."""

    def __init__(self, journal: Journal, run: str) -> None:
        self.run = run
        self.state = RunState.read(journal, run)
        self.revision = 0  # Grows with each piece of news.
        self.has_unrecorded_events = False
        self.conceal = journal.conceal
        self._journal = journal
        self._epoch = time.monotonic() - self.state.clock
        self._changed: anyio.Event | None = None

    @property
    def clock(self) -> float:
        """Seconds that the run has been running. Paused and suspended time does not count."""
        running = self.state.phase == "running"
        return time.monotonic() - self._epoch if running else self.state.clock

    def record(self, *events: Event) -> list[Event]:
        """Journal the events together or not at all. Returns them as stored, without secrets."""
        if any(isinstance(event, RunStarted | RunResumed) for event in events):
            self._epoch = time.monotonic() - self.state.clock
        at, clock = time.time(), self.clock
        entries = self._journal.append(self.run, [Entry(event, at, clock) for event in events])
        self._fold(entries)
        return [entry.event for entry in entries]

    def apply_unrecorded(self, *entries: Entry) -> None:
        """Change the state without the journal. Only a full disk is a reason to call this."""
        self.has_unrecorded_events = True
        self._fold(entries)

    def _fold(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.state.apply(entry)
        if not all(isinstance(entry.event, _QUIET) for entry in entries):
            self.revision += 1
            if self._changed:
                self._changed.set()
                self._changed = None

    async def sync(self) -> None:
        """Make what was recorded outlive a power cut."""
        await anyio.to_thread.run_sync(self._journal.sync)

    async def next_change(self) -> None:
        """Wait for the next event, other than an agent's turn and its cost."""
        self._changed = self._changed or anyio.Event()
        await self._changed.wait()

    async def changed_since(self, revision: int) -> None:
        """Return a breath after there has been news since that edition.

        News comes in bursts, and one look at the tasks serves a whole burst. The breath grows with
        their number, as a look does, so looking takes no larger a share of a large run's time.
        """
        await self.until(lambda: self.revision > revision)
        await anyio.sleep(_BREATH_SECONDS + _BREATH_SECONDS_PER_TASK * len(self.state.tasks))

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.next_change()

    async def until_debounced(self, condition: Callable[[], object]) -> None:
        """As `until`, for a condition that looks at many tasks."""
        while not condition():
            await self.changed_since(self.revision)

    def transcript(self, agent: str) -> Transcript:
        return Transcript.read(self._journal, self.run, agent)
