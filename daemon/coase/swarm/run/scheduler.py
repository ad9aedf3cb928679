"""Starts each task when it is ready: it waits only for `after` and a slot."""

import contextlib
import logging
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records.errors import ClusterError
from coase.records.next_steps import NextStep
from coase.records.tasks import ROOT, Outcome
from coase.swarm.roles.registry import role_of
from coase.swarm.run.attempt_closer import AttemptCloser
from coase.swarm.run.pacing import StartPacer
from coase.swarm.slots import WorkerSlots

_log = logging.getLogger(__name__)


class Scheduler:
    def __init__(
        self,
        ledger: Ledger,
        slots: WorkerSlots,
        endings: AttemptCloser,
        attempt: Callable[[TaskProgress], Awaitable[Outcome]],
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._tasks = ledger.state.tasks
        self._slots = slots
        self._endings = endings
        self._attempt = attempt
        self._pacing = StartPacer()
        self._running: dict[str, anyio.CancelScope] = {}

    async def serve(self) -> None:
        async with anyio.create_task_group() as group:
            while True:
                revision = self._ledger.revision
                for progress in [each for each in self._tasks.values() if each.unfinished]:
                    await self._attend(progress, group)
                await self._ledger.changed_since(revision)

    @property
    def plan_is_ready(self) -> bool:
        """Under `--plan-only`: tasks wait, and no planner can get further without them."""
        if not self._only_planning:
            return False
        unfinished = [each for each in self._tasks.values() if each.unfinished]
        planning = (each for each in unfinished if self._is_ready(each))
        return all(
            any(task.unfinished for task in self._tasks.descendants(each.id)) for each in planning
        )

    @property
    def _only_planning(self) -> bool:
        return self._state.only_planning

    async def _attend(self, progress: TaskProgress, group: TaskGroup) -> None:
        if scope := self._running.get(progress.id):
            if progress.dismissal:
                scope.cancel()
        elif not progress.unfinished:  # It ended while an earlier task was attended to.
            return
        elif progress.dismissal:
            await self._endings.dismiss(progress)
        elif not progress.attempting and (lost := self._lost_dependency(progress)):
            await self._endings.end(progress, _stranded(lost))
        elif self._is_ready(progress):
            self._running[progress.id] = scope = anyio.CancelScope()
            group.start_soon(self._work, progress, scope)

    def _lost_dependency(self, progress: TaskProgress) -> TaskProgress | None:
        earlier = (self._tasks[id] for id in progress.after)
        return next(
            (each for each in earlier if not (each.unfinished or _is_out_of_the_way(each))), None
        )

    def _is_ready(self, progress: TaskProgress) -> bool:
        task, role = progress.task, role_of(progress.task)
        if self._only_planning and role.writes_code:
            return False
        if task.parent and role_of(self._tasks[task.parent].task).claims_work:  # A claim.
            return False
        if progress.attempting:
            return True
        if any(
            self._state.landings[change].task == task.id for change in self._state.pending_undos
        ):
            return False
        # A reopened planner has nothing to say until its tasks have ended.
        if role.delegates and any(each.unfinished for each in self._tasks.descendants(task.id)):
            return not progress.receipts
        return all(_is_out_of_the_way(self._tasks[id]) for id in progress.after)

    async def _work(self, progress: TaskProgress, scope: anyio.CancelScope) -> None:
        takes_a_slot = role_of(progress.task).uses_slot and not progress.task.trigger
        outcome = None
        with scope:
            async with (
                self._slots.occupy(progress.id) if takes_a_slot else contextlib.nullcontext()
            ):
                await self._pacing.wait_to_start()
                outcome = await self._guarded(progress)
        await (self._endings.end(progress, outcome) if outcome else self._endings.dismiss(progress))
        del self._running[progress.id]

    async def _guarded(self, progress: TaskProgress) -> Outcome:
        """A fault in one attempt fails that task. A disk's or a cluster's is the whole run's."""
        try:
            return await self._attempt(progress)
        except Exception as error:
            if is_disk_failure(error) or _holds(error, ClusterError):
                raise
            _log.exception("Task %s of run %s", progress.id, self._state.run)
            return Outcome(
                state="failed",
                failure_class="internal",
                stop_reason="error_threshold",
                blocker=f"Coase itself failed: {error!r}. The daemon's log has the details.",
                next_step=NextStep(kind="resume")
                if progress.id == ROOT
                else NextStep(kind="retry", subject=progress.id),
            )


def is_disk_failure(error: BaseException) -> bool:
    return _holds(error, OSError)


def _holds(error: BaseException, kind: type[Exception]) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(kind) is not None
    return isinstance(error, kind)


def _is_out_of_the_way(progress: TaskProgress) -> bool:
    return progress.on_trunk or bool(progress.dismissal and not progress.unfinished)


def _stranded(lost: TaskProgress) -> Outcome:
    return Outcome(
        state="killed",
        failure_class="dependency",
        stop_reason="error_threshold",
        blocker=f"It comes after `{lost.id}`, which did not land.",
        next_step=NextStep(kind="resolve_dependency", subject=lost.id),
    )
