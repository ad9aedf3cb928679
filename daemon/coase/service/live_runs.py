"""Starts, resumes, revises, steers and stops runs. These operations execute inside the daemon.

Every front end reaches them through `api.Client`.
"""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup, TaskStatus

from coase.api.client import Tell
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.config.settings import Settings
from coase.delivery.chain import earlier_runs
from coase.git.repository import Repository
from coase.journal.disk_errors import is_disk_failure
from coase.journal.ledger import Ledger
from coase.journal.state import RunState
from coase.journal.store import Entry, Journal
from coase.models.choice import secrets_in
from coase.notify.notifier import Notifier
from coase.records import steering as s
from coase.records.errors import ClusterError, CoaseError
from coase.records.events import CallSettled, RepliesReplayed, RunEnded
from coase.records.revisions import Revision
from coase.records.runs import Caller, Order, Rebuild
from coase.records.tasks import ROOT
from coase.reports.builds import plan_rebuild
from coase.reports.status import summarise
from coase.reports.stored import store_status
from coase.service.decisions import decisions_at
from coase.spec.sections import Spec
from coase.swarm.planning.plans import PlanValidator
from coase.swarm.run.launcher import RunLauncher
from coase.swarm.run.preflight import AskUser
from coase.swarm.run.revising import Reviser
from coase.swarm.run.session import INTERRUPTED, PAUSED, STOPPED, RunSession
from coase.swarm.run.steering import Steering

_log = logging.getLogger(__name__)


class LiveRuns:
    def __init__(self, places: Places, journal: Journal, group: TaskGroup) -> None:
        self._places = places
        self._journal = journal
        self._group = group
        self.notifier = Notifier(group, places.root.name)
        self._ledgers: dict[str, Ledger] = {}
        self._active: dict[str, RunSession] = {}
        # Only one request at a time may open a run.
        self._open_locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    @classmethod
    @asynccontextmanager
    async def open(cls, places: Places, journal: Journal) -> AsyncIterator["LiveRuns"]:
        """On exit, active runs are interrupted. They can be resumed."""
        async with anyio.create_task_group() as group:
            runs = cls(places, journal, group)
            try:
                yield runs
            finally:
                for session in runs._active.values():
                    session.end(INTERRUPTED)
                runs.notifier.close()
                for ledger in runs._ledgers.values():  # Steering changes runs that have stopped.
                    runs._store_status(ledger)

    @property
    def busy(self) -> bool:
        return bool(self._active)

    def last_events(self) -> dict[str, int]:
        return self._journal.last_events()

    def ledger(self, run: str | None) -> Ledger:
        run = self._journal.find(run)
        if run not in self._ledgers:
            self._ledgers[run] = ledger = Ledger(self._journal, run)
            if ledger.state.phase == "running":  # Left by a daemon that died.
                _record_ending(ledger, INTERRUPTED)
        return self._ledgers[run]

    async def start(self, order: Order, on_progress: Tell, choose: AskUser | None = None) -> Ledger:
        """Start a run, and return once its base has been checked."""
        rebuild = await to_thread.run_sync(self._plan_rebuild, order) if order.changed else None
        run = f"{time.strftime('%y%m%d-%H%M')}-{secrets.token_hex(2)}"
        self._ledgers[run] = ledger = Ledger(self._journal, run)
        launcher = RunLauncher(self._places, ledger, on_progress, choose)
        async with self._open_locks[run]:
            await self._group.start(self._run_session, ledger, launcher, order, rebuild)
            if order.replayed:
                ledger.record(RepliesReplayed())
        return ledger

    async def resume(self, run: str | None, caller: Caller, on_progress: Tell) -> Ledger:
        ledger = self.ledger(run)
        async with self._open_locks[ledger.run]:
            if caller.plan_only and ledger.state.phase == "running":
                raise CoaseError(f"Run {ledger.run} is running. `coase pause` it first.")
            if ledger.state.phase not in ("running", "verified"):
                _require_live_models(ledger.state)
                launcher = RunLauncher(self._places, ledger, on_progress)
                await self._group.start(self._run_session, ledger, launcher, caller, None)
        return ledger

    async def revise(self, run: str | None, revision: Revision, on_progress: Tell) -> Ledger:
        """Reopen a run with the revision, or add it to one that is running."""
        ledger = self.ledger(run)
        state = ledger.state
        _require_live_models(state)
        ledger.add_secrets(secrets_in(Settings(), revision.environ))
        async with self._open_locks[ledger.run]:
            if state.only_planning:
                raise CoaseError(
                    f"Run {state.run} has no work to revise yet. Correct its plan with `coase say`."
                )
            earlier, session = earlier_runs(self._journal, state), self._active.get(ledger.run)
            reviser = Reviser(ledger, Repository(self._places.root), earlier, revision)
            if session and not session.ending:
                async with session.steering_lock:
                    await reviser.take_in(session.services)
                if state.tasks[ROOT].unfinished and not session.ending:
                    reviser.request()
                    return ledger
            await ledger.until(lambda: state.phase != "running")
            if state.phase != "verified" or await reviser.has_news():
                launcher = RunLauncher(self._places, ledger, on_progress, reviser=reviser)
                await self._group.start(self._run_session, ledger, launcher, revision, None)
        return ledger

    async def pause(self, run: str | None) -> Ledger:
        return await self._end(self.ledger(run), PAUSED, graceful=True)

    async def stop(self, run: str | None) -> Ledger:
        return await self._end(self.ledger(run), STOPPED, graceful=False)

    async def steer(self, run: str | None, caller: Caller, action: s.Action) -> str:
        ledger = self.ledger(run)
        ledger.add_secrets(secrets_in(Settings(), caller.environ))
        steering = Steering(ledger)
        async with self._open_locks[ledger.run]:
            if isinstance(action, s.EditPlan):
                validator = await to_thread.run_sync(self._plan_validator, ledger.state, caller)
                return steering.edit_plan(action, validator)
            if not isinstance(action, s.Skip | s.RejectMerge | s.FlagMegafile):
                return steering.record(action)
            if (session := self._active.get(ledger.run)) and not session.ending:
                async with session.steering_lock:
                    return await steering.apply(action, session.services)
            await ledger.until(lambda: ledger.state.phase != "running")
            launcher = RunLauncher(self._places, ledger, lambda _: None)
            with _unwrap_groups():
                async with launcher.open_idle(caller) as services:
                    return await steering.apply(action, services)

    def _plan_validator(self, state: RunState, caller: Caller) -> PlanValidator:
        layers = load_layers(self._places.root, state.configuration.overrides, caller.environ)
        spec, decisions = Spec(state.start.documents), decisions_at(self._places, state.tip)
        return PlanValidator(state, spec, layers.settings.budget, lambda: decisions)

    def _plan_rebuild(self, order: Order) -> Rebuild:
        with Journal(self._places.journal) as journal:  # A connection serves one thread.
            return plan_rebuild(
                Repository(self._places.root), journal, order.documents, order.leave_out
            )

    async def _end(self, ledger: Ledger, ending: RunEnded, *, graceful: bool) -> Ledger:
        if ledger.state.phase == "running" and ledger.run not in self._active:
            async with self._open_locks[ledger.run]:  # Wait for its launch to end.
                pass
        if session := self._active.get(ledger.run):
            session.end(ending, graceful=graceful)
        await ledger.until(lambda: ledger.state.phase != "running")
        return ledger

    async def _run_session(
        self,
        ledger: Ledger,
        launcher: RunLauncher,
        caller: Caller,
        rebuild: Rebuild | None,
        *,
        task_status: TaskStatus[None],
    ) -> None:
        """Run until the run stops. A launch error goes to the caller; a later error pauses it."""
        ending = INTERRUPTED
        try:
            with _unwrap_groups():
                async with launcher.open_active(caller, rebuild) as session:
                    self._active[ledger.run] = session
                    task_status.started()
                    notify, steer = launcher.settings.notify, Steering(ledger).record
                    await self.notifier.start(ledger, notify, caller.environ, steer)
                    ending = await session.run()
        except Exception as error:
            ending = _ending_for_error(ledger.run, error)
            if ledger.run not in self._active:
                raise
        finally:
            self._active.pop(ledger.run, None)
            if ledger.state.phase == "running" and ledger.state.base:
                _record_ending(ledger, ending)
            self._store_status(ledger)

    def _store_status(self, ledger: Ledger) -> None:
        if ledger.state.phase != "running" and not ledger.has_unrecorded_events:
            store_status(self._journal, summarise(ledger.state, ledger.clock))


def _require_live_models(state: RunState) -> None:
    if state.replayed:
        raise CoaseError(s.NO_MORE_REPLIES)


def _record_ending(ledger: Ledger, ending: RunEnded) -> None:
    """End the run. Calls in flight may have been billed, so each is charged its reservation."""
    in_flight = ledger.state.cost.in_flight.values()
    calls = [CallSettled(call=each.call, usd=each.usd) for each in in_flight]
    try:
        ledger.record(*calls, ending)
    except OSError:  # The journal then says "running", which reads as "interrupted" later.
        ledger.apply_unrecorded(Entry(ending, time.time(), ledger.clock))


def _ending_for_error(run: str, error: Exception) -> RunEnded:
    if is_disk_failure(error):
        advice = "Free some space, or repair the disk. Nothing is lost."
        return RunEnded.by_error("disk", f"{error}. {advice}")
    if isinstance(error, ClusterError):
        return RunEnded.by_error("cluster", str(error))
    if isinstance(error, CoaseError):
        return RunEnded.by_error("other", str(error))
    _log.exception("Run %s", run)
    detail = f"Coase itself failed: {error!r}. The daemon's log has the details."
    return RunEnded.by_error("internal", detail)


@contextmanager
def _unwrap_groups() -> Iterator[None]:
    """Raise the first error inside any nested exception groups."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
