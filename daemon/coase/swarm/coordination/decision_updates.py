"""When a decision changes, the code that cites it and the agents who were shown it follow."""

from coase.design.decisions import Decision
from coase.journal.ledger import Ledger
from coase.records import events as e
from coase.records.findings import Code
from coase.records.runs import DAEMON
from coase.records.tasks import ROOT, FollowDecision, Task
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.registry import role_of
from coase.swarm.roles.worker import WORKER
from coase.trunk.trunk import Trunk

_FILES_PER_TASK = 8
_OUT_OF_DATE = (Code.STALE_REFERENCE, Code.SUPERSEDED_DECISION)


class DecisionUpdater:
    """Nothing here raises a citation's version: that says that someone has read the code."""

    def __init__(self, ledger: Ledger, trunk: Trunk) -> None:
        self._ledger = ledger
        self._tasks = ledger.state.tasks
        self._trunk = trunk
        self._seen: object = None

    async def reconcile_state(self) -> None:
        catalog = self._trunk.index.catalog
        if catalog is self._seen:
            return
        self._seen = catalog
        self._tell_agents()
        if not role_of(self._tasks[ROOT].task).works_alone:  # Its `finish` lists stale citations.
            self._open_tasks()

    def _tell_agents(self) -> None:
        for progress in self._tasks.values():
            if (
                not (progress.attempting and progress.receipt)
                or role_of(progress.task).settles_decisions
            ):
                continue
            for id in progress.receipt.context.decisions:
                now = self._trunk.index.catalog.current(id)
                if now and progress.receipts[-1].context.decisions.get(now.id) != now.version:
                    news = render("decision_changed", was=id, decision=now)
                    self._ledger.record(
                        e.Messaged(sender=DAEMON, to=progress.id, text=news),
                        e.DecisionsShown(task=progress.id, versions={now.id: now.version}),
                    )

    def _open_tasks(self) -> None:
        places: dict[Decision, dict[str, list[str]]] = {}
        for finding in self._trunk.index.findings():
            out_of_date = finding.code in _OUT_OF_DATE and finding.severity == "error"
            if out_of_date and (now := self._trunk.index.catalog.current(finding.subject)):
                places.setdefault(now, {}).setdefault(finding.path, []).append(str(finding))
        for decision, findings in places.items():
            trigger = FollowDecision(decision=decision.id, version=decision.version)
            taken = {
                path
                for each in self._tasks.values()
                # One that is at work on an earlier version has been told of this one.
                if each.task.trigger == trigger
                or (each.unfinished and each.task.trigger and each.task.decisions == (decision.id,))
                for path in each.task.scope
            }
            paths = [path for path in findings if path not in taken]
            for start in range(0, len(paths), _FILES_PER_TASK):
                self._open(
                    decision,
                    trigger,
                    {path: findings[path] for path in paths[start : start + _FILES_PER_TASK]},
                )

    def _open(
        self, decision: Decision, trigger: FollowDecision, findings: dict[str, list[str]]
    ) -> None:
        task = Task(
            id=self._tasks.unused_id(f"update-{decision.id}"),
            parent=ROOT,
            role=WORKER.name,
            title=f"Follow {decision.id} v{decision.version}",
            brief=render("update", decision=decision, findings=findings),
            scope=tuple(findings),
            decisions=(decision.id,),
            trigger=trigger,
        )
        self._ledger.record(e.TaskOpened(task=task))
