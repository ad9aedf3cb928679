"""Validates the arguments of a planner's `delegate` call, and turns them into tasks."""

import graphlib
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from coase.agents.commands import Command
from coase.agents.tools import ToolArguments, ToolError
from coase.config.settings import BudgetSettings
from coase.journal.state import RunState
from coase.records.errors import did_you_mean
from coase.records.exam import is_examiner
from coase.records.runs import DAEMON, TEAM, USER
from coase.records.tasks import Task
from coase.spec.sections import Spec
from coase.swarm.roles.planner import PLANNER
from coase.swarm.roles.worker import WORKER
from coase.trunk.trunk import Trunk

_RESERVED_IDS = (USER, DAEMON, TEAM, "verifier", "judge")


class Assignment(ToolArguments):
    id: str = Field(pattern=r"^[A-Za-z0-9][\w-]{0,63}$", description="A slug, new in this run.")
    title: str = Field(min_length=1, max_length=300, description="One line: the commit's subject.")
    brief: str = Field(
        min_length=1,
        max_length=50_000,
        description="The goal, what done means, and what it would otherwise have to guess.",
    )
    scope: list[str] = Field(description="Globs of the files that it may change, its tests too.")
    check: Command | None = Field(
        None,
        description="A quick command that fails now and passes when the task is done. It runs in "
        "bash with `pipefail`, so do not pipe into `head` or `grep -q`.",
    )
    after: list[str] | None = Field(
        None, description="Tasks whose code it needs before it can start."
    )
    decisions: list[str] | None = Field(
        None, description="Decisions that its code must follow and cite."
    )
    covers: list[str] | None = Field(
        None, description="The ids of the spec sections that it builds."
    )
    kind: Literal["work", "plan"] = Field(
        "work", description="`plan` gives it to a planner to divide."
    )
    fork: bool = Field(False, description="Show it your whole history. Costly.")


class PlanValidator:
    def __init__(self, state: RunState, trunk: Trunk, spec: Spec, limits: BudgetSettings) -> None:
        self._state = state
        self._trunk = trunk
        self._spec = spec
        self._limits = limits

    def validate(self, planner: str, plan: Sequence[Assignment]) -> list[Task]:
        """Return the plan's tasks, or raise one `ToolError` that lists its problems."""
        ids = [each.id for each in plan]
        known = {*self._state.tasks, *ids}
        problems = [
            f"`{each.id}`: {problem}"
            for each in plan
            for problem in self._task_problems(planner, each, ids, known)
        ]
        problems = problems or list(self._plan_problems(planner, plan))
        if problems:
            raise ToolError("\n".join(["No task was opened.", *problems[:20]]))
        return [self._to_task(planner, each) for each in plan]

    def _task_problems(
        self, planner: str, each: Assignment, ids: list[str], known: set[str]
    ) -> Iterator[str]:
        decisions = self._trunk.index.decisions
        is_reserved = each.id in _RESERVED_IDS or is_examiner(each.id)
        if each.id in self._state.tasks or is_reserved or ids.count(each.id) > 1:
            yield "that id is taken. Choose another, or `retry` a task that failed."
        if not each.scope:
            yield "its scope is empty."
        if not (each.check or self._state.verify):
            yield "the run has no check yet. Call `configure` first."
        for id in set(each.after or ()) - known:
            yield f"there is no task `{id}` to come after.{did_you_mean(id, known)}"
        for id in set(each.decisions or ()) - decisions.keys():
            yield f"there is no decision `{id}`.{did_you_mean(id, decisions)}"
        try:
            self._spec.resolve(each.covers or ())
        except ValueError as error:
            yield str(error)
        depth = 1 + sum(1 for _ in self._state.tasks.ancestors(planner))
        if each.kind == "plan" and depth >= self._limits.max_depth:
            yield "the tree may be no deeper. Give this to workers."

    def _plan_problems(self, planner: str, plan: Sequence[Assignment]) -> Iterator[str]:
        tasks = self._state.tasks.values()
        room = self._limits.max_agents - sum(not each.task.trigger for each in tasks)
        if len(plan) > room:
            yield f"The run has room for {max(room, 0)} more tasks. Make fewer and larger ones."
        waits_for = {each.id: [*each.after, *each.children] for each in tasks if each.unfinished}
        waits_for[planner] += [each.id for each in plan]
        waits_for |= {each.id: each.after or [] for each in plan}
        try:
            graphlib.TopologicalSorter(waits_for).prepare()
        except graphlib.CycleError as error:
            yield f"These would wait for each other for ever: {', '.join(error.args[1][1:])}."

    def _to_task(self, planner: str, each: Assignment) -> Task:
        role = PLANNER if each.kind == "plan" else WORKER
        return Task(
            id=each.id,
            parent=planner,
            role=role.name,
            delegates=role.delegates,
            title=" ".join(each.title.split()),
            brief=each.brief,
            scope=tuple(each.scope),
            check=each.check,
            after=tuple(each.after or ()),
            decisions=tuple(each.decisions or ()),
            covers=tuple(self._spec.resolve(each.covers or ())),
            fork=each.fork,
        )
