"""A workspace's runs, as the daemon serves them."""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup, TaskStatus

from coase.api.unsaved import Unsaved
from coase.config.places import Places
from coase.config.settings import Settings
from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.journal.store import Entry, Journal
from coase.models.choice import secrets_in
from coase.records import steering as s
from coase.records.errors import CoaseError
from coase.records.events import CallSettled, RunEnded
from coase.records.runs import Caller, Order, Rebuild
from coase.reports.builds import NothingToDo, plan_rebuild
from coase.reports.status import summarise
from coase.reports.stored import store_status
from coase.swarm.run.launcher import ActiveRun, RunLauncher
from coase.swarm.run.scheduler import is_disk_failure
from coase.swarm.run.services import RunServices
from coase.swarm.run.session import INTERRUPTED, PAUSED, STOPPED
from coase.swarm.run.steering import Steering

__all__ = ["NothingToDo", "Runs"]

_log = logging.getLogger(__name__)

Tell = Callable[[str], None]


class Runs:
    def __init__(self, places: Places, journal: Journal, group: TaskGroup) -> None:
        self._places = places
        self._journal = journal
        self._group = group
        self._ledgers: dict[str, Ledger] = {}
        self._live: dict[str, ActiveRun] = {}
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)  # One opener at a time.

    @classmethod
    @asynccontextmanager
    async def open(cls, places: Places, journal: Journal) -> AsyncIterator["Runs"]:
        """Runs that are live when this closes are interrupted, and can be resumed."""
        async with anyio.create_task_group() as group:
            runs = cls(places, journal, group)
            try:
                yield runs
            finally:
                for live in runs._live.values():
                    live.session.end(INTERRUPTED)
                for ledger in runs._ledgers.values():  # Steering changes runs that have stopped.
                    runs._store_status(ledger)

    @property
    def busy(self) -> bool:
        return bool(self._live)

    def ledger(self, run: str | None) -> Ledger:
        run = self._journal.find(run)
        if run not in self._ledgers:
            self._ledgers[run] = ledger = Ledger(self._journal, run)
            if ledger.state.phase == "running":  # Under a daemon that died.
                _close(ledger, INTERRUPTED)
        return self._ledgers[run]

    async def start(self, order: Order, tell: Tell) -> Ledger:
        """Returns once the base has been checked and the run is under way."""
        rebuild = await to_thread.run_sync(self._rebuild, order) if order.changed else None
        run = f"{time.strftime('%y%m%d-%H%M')}-{secrets.token_hex(2)}"
        ledger = Ledger(self._journal, run)
        self._ledgers[run] = ledger
        async with self._turns[run]:
            await self._group.start(self._conduct, ledger, order, rebuild, tell)
        return ledger

    async def resume(self, run: str | None, caller: Caller, tell: Tell) -> Ledger:
        ledger = self.ledger(run)
        async with self._turns[ledger.run]:
            if ledger.state.phase not in ("running", "verified"):
                await self._group.start(self._conduct, ledger, caller, None, tell)
        return ledger

    async def pause(self, run: str | None) -> None:
        await self._end(self.ledger(run), PAUSED, gently=True)

    async def stop(self, run: str | None) -> None:
        await self._end(self.ledger(run), STOPPED, gently=False)

    async def steer(self, run: str | None, caller: Caller, action: s.Action) -> str:
        ledger = self.ledger(run)
        ledger.conceal(secrets_in(Settings(), caller.environ))
        steering = Steering(ledger)
        async with self._turns[ledger.run]:
            if not isinstance(action, s.Skip | s.RejectMerge | s.FlagMegafile):
                return steering.note(action)
            if (live := self._live.get(ledger.run)) and not live.session.ending:
                async with live.session.steering:
                    return await steering.act(action, live.services)
            await ledger.until(lambda: ledger.state.phase != "running")
            with _unwrapped():
                async with RunLauncher(self._places, ledger, lambda _: None).idle(
                    caller
                ) as services:
                    self._heed_editors(services)
                    return await steering.act(action, services)

    def _rebuild(self, order: Order) -> Rebuild:
        with Journal(self._places.journal) as journal:  # A connection serves one thread.
            return plan_rebuild(Repository(self._places.root), journal, order.documents)

    def _heed_editors(self, services: RunServices) -> None:
        services.branch.unsaved = Unsaved(self._places)

    async def _end(self, ledger: Ledger, ending: RunEnded, *, gently: bool) -> None:
        if ledger.state.phase == "running" and ledger.run not in self._live:
            async with self._turns[ledger.run]:  # It is just being launched.
                pass
        if live := self._live.get(ledger.run):
            live.session.end(ending, gently=gently)
        await ledger.until(lambda: ledger.state.phase != "running")

    async def _conduct(
        self,
        ledger: Ledger,
        caller: Caller,
        rebuild: Rebuild | None,
        tell: Tell,
        *,
        task_status: TaskStatus[None],
    ) -> None:
        """One shift. An error at its start is the caller's; a later one pauses the run."""
        ending = INTERRUPTED
        try:
            with _unwrapped():
                async with RunLauncher(self._places, ledger, tell).live(caller, rebuild) as live:
                    self._live[ledger.run] = live
                    self._heed_editors(live.services)
                    task_status.started()
                    ending = await live.session.work(live.services, live.crew)
        except Exception as error:
            ending = _after_a_fault(ledger.run, error)
            if ledger.run not in self._live:
                raise
        finally:
            self._live.pop(ledger.run, None)
            if ledger.state.phase == "running" and ledger.state.base:
                _close(ledger, ending)
            self._store_status(ledger)

    def _store_status(self, ledger: Ledger) -> None:
        if ledger.state.phase != "running" and not ledger.has_unrecorded_events:
            store_status(self._journal, summarise(ledger.state, ledger.clock))


def _close(ledger: Ledger, ending: RunEnded) -> None:
    """A call that nobody saw end may have been billed, so it is charged all that it reserved."""
    calls = [
        CallSettled(call=each.call, usd=each.usd) for each in ledger.state.cost.in_flight.values()
    ]
    try:
        ledger.record(*calls, ending)
    except OSError:  # The journal then says "running", which reads as "interrupted" later.
        ledger.apply_unrecorded(Entry(ending, time.time(), ledger.clock))


def _after_a_fault(run: str, error: Exception) -> RunEnded:
    if is_disk_failure(error):
        detail = f"{error}. Free some space, or mend the disk. Nothing is lost."
    elif isinstance(error, CoaseError):
        detail = str(error)
    else:
        _log.exception("Run %s", run)
        detail = f"Coase itself failed: {error!r}. The daemon's log has the details."
    return RunEnded(phase="paused", stop_reason="error_threshold", detail=detail)


@contextmanager
def _unwrapped() -> Iterator[None]:
    """Raise the first error itself, however many task groups it has passed through."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
