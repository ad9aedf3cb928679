"""Replays a run's events into time series, which `RunState` does not keep."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from coase.journal.state import RunState
from coase.journal.store import Entry, Journal
from coase.records import events as e
from coase.records.tasks import TaskState

BilledCall = tuple[e.CallReserved, e.CallSettled]


class StateChange(NamedTuple):
    seconds: float  # When the task entered the state.
    state: TaskState


class TimedCommit(NamedTuple):
    seconds: float
    usd: float  # Spent by then.
    commit: str


@dataclass
class RunHistory:
    """Times are seconds on the run's clock, which stops while the run is paused."""

    state: RunState
    calls: list[BilledCall] = field(default_factory=list)
    spending: list[tuple[float, float]] = field(default_factory=list)  # Seconds, and USD by then.
    landings: list[TimedCommit] = field(default_factory=list)  # Those that changed a file.
    conflicts: list[float] = field(default_factory=list)  # One for each file in a collision.
    state_changes: dict[str, list[StateChange]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def read(cls, journal: Journal, run: str) -> Self:
        history = cls(RunState(run))
        for entry in journal.entries(run):
            history.apply(entry)
        return history

    def apply(self, entry: Entry) -> None:
        event, now, cost = entry.event, entry.clock, self.state.cost
        if isinstance(event, e.CallSettled) and event.billed:
            self.calls.append((cost.in_flight[event.call], event))
            self.spending.append((now, cost.usd + event.usd))
        self.state.apply(entry)
        match event:
            case e.ChangeLanded() if event.changed:
                self.landings.append(TimedCommit(now, cost.usd, event.commit))
            case e.ChangesCollided():
                self.conflicts += [now] * len(event.paths)
            case e.TaskOpened():
                self._record_state(event.task.id, now)
            case _:
                self._record_state(getattr(event, "task", ""), now)

    def _record_state(self, task: str, now: float) -> None:
        if progress := self.state.tasks.get(task):
            state_changes = self.state_changes[task]
            if not state_changes or state_changes[-1].state != progress.state:
                state_changes.append(StateChange(now, progress.state))
