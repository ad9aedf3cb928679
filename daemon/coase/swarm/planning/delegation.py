"""A planner's tools for opening, amending and retrying tasks, and waiting for their receipts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolError, ToolResult
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records import events as e
from coase.records.plans import Assignment, Brief, Check, PlannedTask
from coase.swarm.planning.amending import DROPPED, amend, reopen_dependents
from coase.swarm.planning.idle_workers import IdleWorkers
from coase.swarm.planning.ownership import own_task
from coase.swarm.planning.plans import PlanValidator, Problem, TaskChange
from coase.swarm.prompts.rendering import render
from coase.trunk.trunk import Trunk


@dataclass(eq=False)
class Delegation:
    _ledger: Ledger
    _trunk: Trunk
    _validator: PlanValidator
    _idle_workers: IdleWorkers
    _stronger_model: str

    def __post_init__(self) -> None:
        self._tasks = self._ledger.state.tasks

    async def delegate(
        self, agent: Agent, tasks: Annotated[list[Assignment], Field(min_length=1)]
    ) -> ToolResult:
        """Open tasks, which run side by side, and wait for them.

        Returns their receipts once all have ended, or sooner if one fails or writes to you, or
        workers are idle.
        """
        if not any(each.call == agent.call_id for each in self._tasks.values()):
            plan = [PlannedTask.model_construct(**dict(each), under=agent.task) for each in tasks]
            _refuse("No task was opened.", self._validator.problems(plan))
            opened = map(self._validator.to_task, plan)
            self._ledger.record(*(e.TaskOpened(task=each, call=agent.call_id) for each in opened))
        # Several calls in one reply are one plan, so only the last of them waits.
        later_calls = {call["function"]["name"] for call in agent.transcript.pending[1:]}
        if later_calls & {"delegate", "wait"}:
            return ToolResult("Opened.")
        return await self.wait(agent)

    async def wait(self, agent: Agent) -> ToolResult:
        """Wait for your tasks. Returns their receipts, as `delegate` does."""
        planner, since = agent.task, self._ledger.clock

        def could_delegate() -> bool:
            has_receipts = any(each.on_trunk for each in self._unreported(planner))
            return has_receipts and self._idle_workers.need(planner, since)

        await self.wait_until_needed(agent, could_delegate)
        report = self.report(planner)
        if self._tasks.has_unfinished_below(planner) and could_delegate():
            return replace(report, text=f"{report.text}\n{self._idle_workers.notice(planner)}")
        return report

    async def amend(
        self,
        agent: Agent,
        task: str,
        brief: Brief | None = None,
        scope: list[str] | None = None,
        check: Check | None = None,
        after: list[str] | None = None,
    ) -> ToolResult:
        """Replace these parts of a task that has not landed, for its worker and its reviewers.

        Give each part whole. A worker that has started is told. Follow with `wait`.
        """
        progress = own_task(self._tasks, agent, task)
        if progress.dismissal:
            raise ToolError(f"`{task}` is no longer wanted: {progress.dismissal}")
        if progress.task.trigger:
            raise ToolError(f"Coase opened `{task}`, so its brief stays. `message` its agent.")
        given = {"brief": brief, "scope": scope, "check": check, "after": after}
        if not (update := {name: value for name, value in given.items() if value is not None}):
            raise ToolError("Give `brief`, `scope`, `check` or `after`.")
        changed = PlannedTask.of(progress.task, self._tasks).model_copy(update=update)
        if list(progress.task.after) == after:
            del update["after"]
        change = TaskChange(changed, list(update))
        _refuse("Nothing was changed.", self._validator.problems(changes=[change]))
        events = amend(self._tasks, self._validator.changed_task(change), change.fields, agent.task)
        advice = "" if progress.unfinished or progress.lacks_dependency else " Now `retry` it."
        return ToolResult(f"`{task}` is amended.{advice}", events=events)

    async def retry(
        self,
        agent: Agent,
        task: str,
        note: Annotated[str, Field(min_length=1, description="What it should do differently.")],
        stronger: Annotated[bool, Field(description="Use a stronger, dearer model.")] = False,
    ) -> ToolResult:
        """Give a task that failed another attempt, with its history and its unfinished work.

        The tasks that were waiting for it start again too. Follow with `wait`.
        """
        progress = own_task(self._tasks, agent, task)
        if progress.unfinished or progress.on_trunk:
            raise ToolError(
                f"`{task}` is {progress.state}. Only a task that did not land can be retried."
            )
        if progress.dismissal:
            raise ToolError(f"`{task}` is no longer wanted: {progress.dismissal}")
        model = self._stronger_model if stronger else None
        if model and model == self._ledger.state.model_for(progress):
            raise ToolError("It is on the strongest model already. Change the plan instead.")
        if not model and any(each.note.endswith(note) for each in progress.reopenings):
            raise ToolError("It has already had that note, and failed. Change the plan instead.")
        note = f"Your planner asks you to try again:\n{note}"
        events: list[e.Event] = [e.TaskReopened(task=task, note=note, model=model)]
        events += reopen_dependents(self._tasks, task)
        if model:
            events.append(e.Noticed(text=f"The planner sends `{task}` to {model}."))
        return ToolResult(f"`{task}` is reopened.", events=events)

    async def wait_until_needed(
        self, planner: Agent, wake: Callable[[], bool] = lambda: False
    ) -> None:
        """A planner that waits has done what the user's messages call for, so its tasks go on."""
        unheard = self._ledger.state.unheard.get(planner.task)
        if unheard and unheard <= planner.transcript.mail_read:
            self._ledger.record(e.UserHeard(task=planner.task))
        await self._ledger.until_debounced(
            lambda: (
                not self._tasks.has_unfinished_below(planner.task)
                or self.has_news(planner)
                or wake()
            )
        )

    def has_news(self, planner: Agent) -> bool:
        """Whether a message, or a failure that it has not been shown, needs the planner."""
        failures = (
            each
            for each in self._unreported(planner.task)
            if not (each.on_trunk or each.dismissal == DROPPED)
            if not (each.dismissal and each.dismissed_by == planner.task)
        )
        return bool(planner.unread_mail) or any(failures)

    def report(self, planner: str) -> ToolResult:
        ended = list(self._unreported(planner))
        running = [each for each in self._tasks.descendants(planner) if each.unfinished]
        trunk = {"snapshot": self._trunk.snapshot, "tip": self._trunk.tip}
        text = render("receipts", ended=ended, running=running, state=self._ledger.state, **trunk)
        return ToolResult(text, events=[e.ReceiptsShown(tasks=tuple(each.id for each in ended))])

    def _unreported(self, planner: str) -> Iterator[TaskProgress]:
        """Yield ended tasks not yet reported. Each reports to its nearest unfinished ancestor."""
        for child in map(self._tasks.__getitem__, self._tasks[planner].children):
            if not child.unfinished:
                if not child.shown:
                    yield child
                yield from self._unreported(child.id)


def _refuse(outcome: str, problems: list[Problem]) -> None:
    if problems:
        raise ToolError("\n".join([outcome, *map(str, problems[:20])]))
