"""Undoes changes on the trunk: regressions, rejected merges and expired breakages."""

from collections.abc import Sequence

from coase.journal.landings import Landing
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records import events as e
from coase.records.next_steps import NextStep
from coase.records.runs import DAEMON
from coase.records.tasks import ROOT, Outcome, Task, UndoChange
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.registry import role_of
from coase.swarm.roles.worker import WORKER
from coase.swarm.supervisor import TELL_THE_PEERS, deserves_another_attempt
from coase.trunk.change import Change
from coase.trunk.outcomes import Conflict
from coase.trunk.trunk import Trunk


class Undoer:
    """Each undo is requested in the journal first. Its author restarts only after it is done."""

    def __init__(self, ledger: Ledger, trunk: Trunk) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk

    def request(
        self, changes: Sequence[str], reopening: e.TaskReopened, *, final: bool = False
    ) -> list[e.Event]:
        """The events that request undoing these changes, and reopen or fail their task."""
        requests = [e.UndoOrdered(change=each) for each in changes if self._is_on_trunk(each)]
        return [*requests, *self._reopen_or_fail(reopening, final)]

    def can_undo(self, landing: Landing) -> bool:
        """Only a worker's work is undone: never the user's commits, a decision or another undo."""
        author = self._state.tasks.get(landing.task)
        if not author or author.id == ROOT or isinstance(author.task.trigger, UndoChange):
            return False
        tried = _undo_task_id(landing) in self._state.tasks
        return not tried and landing.change in self._state.work_of(author.id)

    async def run_pending(self) -> None:
        for change in list(self._state.pending_undos):
            landing = self._state.landings[change]
            if await self._try_undo(landing) and change in self._state.pending_undos:
                self._ledger.record(e.UndoDone(change=change), *self._failure_notices(landing))

    def _failure_notices(self, landing: Landing) -> list[e.Noticed]:
        undo_task = self._state.tasks.get(_undo_task_id(landing))
        if not undo_task or undo_task.on_trunk:
            return []
        stays = f"The change of `{landing.task}` is still on the trunk."
        return [e.Noticed(text=stays, next_step=NextStep(kind="retry_undo", subject=undo_task.id))]

    def _is_on_trunk(self, change: str) -> bool:
        landing = self._state.landings.get(change)
        gone = change in self._state.undos or change in self._state.pending_undos
        return bool(landing and landing.changed and not gone)

    async def _try_undo(self, landing: Landing) -> bool:
        """Submit the inverse, or open a task if it conflicts. Returns whether the undo is over."""
        undo_task = _undo_task_id(landing)
        if undo_task in self._state.tasks:
            return not self._state.tasks[undo_task].unfinished
        inverse = self._trunk.revert_draft(landing.commit)
        title = f"Undo: {self._state.tasks[landing.task].task.title}"
        id, message = f"undo:{landing.change}", f"{title}\n\nThis reverts commit {landing.commit}."
        change = Change(id, landing.task, inverse, message, kind="undo", undoes=landing.change)
        if not isinstance(await self._trunk.submit(change), Conflict):
            return True
        # Later work has changed the same lines, so an agent must undo it and keep that work.
        task = Task(
            id=undo_task,
            parent=ROOT,
            role=WORKER.name,
            title=title,
            brief=render("undo", task=landing.task, patch=inverse.patch()),
            scope=landing.changed,
            check="true",
            trigger=UndoChange(change=landing.change),
        )
        if undo_task not in self._state.tasks:
            self._ledger.record(e.TaskOpened(task=task))
        return False

    def _reopen_or_fail(self, reopening: e.TaskReopened, final: bool) -> list[e.Event]:
        progress = self._state.tasks[reopening.task]
        if progress.unfinished:
            return [e.Messaged(sender=DAEMON, to=progress.id, text=reopening.note)]
        owner = self._state.tasks[progress.task.parent or ROOT]
        if role_of(owner.task).claims_work:  # A claim has no agent of its own.
            return [_failed(progress, reopening, TELL_THE_PEERS), _notify_peer(owner, reopening)]
        if final or _is_out_of_attempts(progress, reopening):
            advice = NextStep(kind="retry_with_hint", subject=progress.id)
            return [_failed(progress, reopening, advice)]
        return [reopening]


def _is_out_of_attempts(progress: TaskProgress, reopening: e.TaskReopened) -> bool:
    return bool(reopening.evidence) and not deserves_another_attempt(progress, reopening)


def _notify_peer(peer: TaskProgress, reopening: e.TaskReopened) -> e.Event:
    """Send the peer a message, or reopen it if it has left and may have another attempt."""
    recall = e.TaskReopened(task=peer.id, note=reopening.note, evidence=reopening.evidence)
    if peer.unfinished or peer.dismissal or _is_out_of_attempts(peer, recall):
        return e.Messaged(sender=DAEMON, to=peer.id, text=reopening.note)
    return recall


def _undo_task_id(landing: Landing) -> str:
    return f"undo-{landing.commit[:8]}"


def _failed(progress: TaskProgress, reopening: e.TaskReopened, next_step: NextStep) -> e.TaskFailed:
    assert progress.receipt
    failure = {
        "state": "failed",
        "failure_class": reopening.failure_class,
        "verifier": reopening.evidence,
        "blocker": reopening.note.partition("\n")[0],
        "stop_reason": "error_threshold",
        "next_step": next_step,
    }
    known = {name: getattr(progress.receipt, name) for name in Outcome.model_fields}
    return e.TaskFailed(task=progress.id, outcome=Outcome.model_validate(known | failure))
