"""Taking a change off the trunk: one operation for a culprit, a rejected merge or a breakage."""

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
    """An undo is ordered in the journal first. Its author starts again only once it is done."""

    def __init__(self, ledger: Ledger, trunk: Trunk) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk

    def order(
        self, changes: Sequence[str], why: e.TaskReopened, *, final: bool = False
    ) -> list[e.Event]:
        """The events that take these changes out and hand the task back, or end it."""
        orders = [e.UndoOrdered(change=each) for each in changes if self._is_in(each)]
        return [*orders, *self._hand_back(self._state.tasks[why.task], why, final)]

    def is_possible(self, landing: Landing) -> bool:
        """Only a worker's work is undone: not the user's, not a decision, and never an undo."""
        author = self._state.tasks.get(landing.task)
        if not author or author.id == ROOT or isinstance(author.task.trigger, UndoChange):
            return False
        tried = _remover(landing) in self._state.tasks
        return not tried and landing.change in self._state.work_of(author.id)

    async def carry_out(self) -> None:
        for change in list(self._state.pending_undos):
            landing = self._state.landings[change]
            if await self._take_out(landing) and change in self._state.pending_undos:
                self._ledger.record(e.UndoDone(change=change), *self._left_in(landing))

    def _left_in(self, landing: Landing) -> list[e.Noticed]:
        remover = self._state.tasks.get(_remover(landing))
        if not remover or remover.on_trunk:
            return []
        stays = f"The change of `{landing.task}` is still on the trunk."
        return [e.Noticed(text=stays, next_step=NextStep(kind="retry_undo", subject=remover.id))]

    def _is_in(self, change: str) -> bool:
        landing = self._state.landings.get(change)
        gone = change in self._state.undos or change in self._state.pending_undos
        return bool(landing and landing.changed and not gone)

    async def _take_out(self, landing: Landing) -> bool:
        remover = _remover(landing)
        if remover in self._state.tasks:
            return not self._state.tasks[remover].unfinished
        inverse, title = (
            self._trunk.revert_draft(landing.commit),
            self._state.tasks[landing.task].task.title,
        )
        message = f"Undo: {title}\n\nThis reverts commit {landing.commit}."
        outcome = await self._trunk.submit(
            Change(
                f"undo:{landing.change}",
                landing.task,
                inverse,
                message,
                kind="undo",
                undoes=landing.change,
            )
        )
        if not isinstance(outcome, Conflict):
            return True
        # Later work has changed the same lines, so it takes judgement to keep that work.
        task = Task(
            id=remover,
            parent=ROOT,
            role=WORKER.name,
            title=f"Take out: {title}",
            brief=render("undo", task=landing.task, patch=inverse.patch()),
            scope=landing.changed,
            check="true",
            trigger=UndoChange(change=landing.change),
        )
        if remover not in self._state.tasks:
            self._ledger.record(e.TaskOpened(task=task))
        return False

    def _hand_back(self, progress: TaskProgress, why: e.TaskReopened, final: bool) -> list[e.Event]:
        if progress.unfinished:
            return [e.Messaged(sender=DAEMON, to=progress.id, text=why.note)]
        owner = self._state.tasks[progress.task.parent or ROOT]
        if role_of(owner.task).claims_work:  # A claim has no agent of its own.
            return [_failed(progress, why, TELL_THE_PEERS), _tell_peer(owner, why)]
        if final or _is_hopeless(progress, why):
            advice = NextStep(kind="retry_with_hint", subject=progress.id)
            return [_failed(progress, why, advice)]
        return [why]


def _is_hopeless(progress: TaskProgress, why: e.TaskReopened) -> bool:
    return bool(why.evidence) and not deserves_another_attempt(progress, why)


def _tell_peer(peer: TaskProgress, why: e.TaskReopened) -> e.Event:
    """One that has left is called back under the rule for any other task."""
    recall = e.TaskReopened(task=peer.id, note=why.note, evidence=why.evidence)
    if peer.unfinished or peer.dismissal or _is_hopeless(peer, recall):
        return e.Messaged(sender=DAEMON, to=peer.id, text=why.note)
    return recall


def _remover(landing: Landing) -> str:
    return f"undo-{landing.commit[:8]}"


def _failed(progress: TaskProgress, why: e.TaskReopened, next_step: NextStep) -> e.TaskFailed:
    assert progress.receipt
    verdict = {
        "state": "failed",
        "failure_class": why.failure_class,
        "verifier": why.evidence,
        "blocker": why.note.partition("\n")[0],
        "stop_reason": "error_threshold",
        "next_step": next_step,
    }
    known = {name: getattr(progress.receipt, name) for name in Outcome.model_fields}
    return e.TaskFailed(task=progress.id, outcome=Outcome.model_validate(known | verdict))
