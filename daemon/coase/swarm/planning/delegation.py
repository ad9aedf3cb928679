"""A planner's tools for opening tasks, waiting for their receipts, and retrying them."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolError, ToolResult
from coase.journal.ledger import Ledger
from coase.journal.progress import RunTasks, TaskProgress
from coase.records import events as e
from coase.records.errors import did_you_mean
from coase.swarm.planning.plans import Assignment, PlanValidator
from coase.swarm.prompts.rendering import render
from coase.trunk.trunk import Trunk


class Delegation:
    def __init__(self, ledger: Ledger, trunk: Trunk, validator: PlanValidator) -> None:
        self._ledger = ledger
        self._tasks = ledger.state.tasks
        self._trunk = trunk
        self._validator = validator

    async def delegate(
        self, agent: Agent, tasks: Annotated[list[Assignment], Field(min_length=1)]
    ) -> ToolResult:
        """Open tasks, which run side by side, and wait for them.

        Returns their receipts once all have ended, or as soon as one fails or writes to you.
        """
        if not any(each.call == agent.call_id for each in self._tasks.values()):
            plan = self._validator.validate(agent.task, tasks)
            self._ledger.record(*(e.TaskOpened(task=each, call=agent.call_id) for each in plan))
        # Several calls in one reply are one plan, so only the last of them waits.
        later_calls = {call["function"]["name"] for call in agent.transcript.pending[1:]}
        if later_calls & {"delegate", "wait"}:
            return ToolResult("Opened.")
        return await self.wait(agent)

    async def wait(self, agent: Agent) -> ToolResult:
        """Wait for your tasks. Returns their receipts, as `delegate` does."""
        await self.wait_until_needed(agent)
        return self.report(agent.task)

    async def retry(
        self,
        agent: Agent,
        task: str,
        note: Annotated[str, Field(min_length=1, description="What it should do differently.")],
    ) -> ToolResult:
        """Give a task that failed another attempt, with its history and its unfinished work.

        The tasks that were waiting for it start again too. Follow with `wait`.
        """
        progress = self._own_task(agent, task)
        if progress.unfinished or progress.on_trunk:
            raise ToolError(
                f"`{task}` is {progress.state}. Only a task that did not land can be retried."
            )
        if progress.dismissal:
            raise ToolError(f"`{task}` is no longer wanted: {progress.dismissal}")
        if any(each.note.endswith(note) for each in progress.reopenings):
            raise ToolError("It has already had that note, and failed. Change the plan instead.")
        reopened = e.TaskReopened(task=task, note=f"Your planner asks you to try again:\n{note}")
        events = [reopened, *reopen_dependents(self._tasks, task)]
        return ToolResult(f"`{task}` is reopened.", events=events)

    async def wait_until_needed(self, planner: Agent) -> None:
        await self._ledger.until_debounced(
            lambda: not self._tasks.has_unfinished_below(planner.task) or self.has_news(planner)
        )

    def has_news(self, planner: Agent) -> bool:
        """Whether a message, or a failure that it has not been shown, needs the planner."""
        failures = (each for each in self._unreported(planner.task) if not each.on_trunk)
        return bool(planner.unread_mail) or any(failures)

    def report(self, planner: str) -> ToolResult:
        ended = list(self._unreported(planner))
        running = [each for each in self._tasks.descendants(planner) if each.unfinished]
        snapshot, tip = self._trunk.snapshot, self._trunk.tip
        text = render("receipts", ended=ended, running=running, snapshot=snapshot, tip=tip)
        return ToolResult(text, events=[e.ReceiptsShown(tasks=tuple(each.id for each in ended))])

    def _unreported(self, planner: str) -> Iterator[TaskProgress]:
        """Yield ended tasks not yet reported. Each reports to its nearest unfinished ancestor."""
        for child in map(self._tasks.__getitem__, self._tasks[planner].children):
            if not child.unfinished:
                if not child.shown:
                    yield child
                yield from self._unreported(child.id)

    def _own_task(self, agent: Agent, task: str) -> TaskProgress:
        mine = {each.id: each for each in self._tasks.descendants(agent.task)}
        if task not in mine:
            raise ToolError(f"`{task}` is not a task of yours.{did_you_mean(task, mine)}")
        return mine[task]


def reopen_dependents(tasks: RunTasks, task: str) -> list[e.TaskReopened]:
    """Reopen the tasks that ended only because they depend on this one, directly or not."""
    blocked = [
        each
        for each in tasks.values()
        if each.state == "killed" and each.receipts[-1].failure_class == "dependency"
        if not each.dismissal
    ]
    reopened = [task]
    for id in reopened:
        reopened += [each.id for each in blocked if id in each.after and each.id not in reopened]
    return [e.TaskReopened(task=id, note="") for id in reopened[1:]]
