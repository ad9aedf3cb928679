"""The current state and receipts of each task in a run."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from coase.records import events
from coase.records.next_steps import NextStep
from coase.records.runs import USER
from coase.records.tasks import (
    ON_TRUNK,
    UNFINISHED,
    Context,
    ErrorCause,
    Outcome,
    Receipt,
    Task,
    TaskState,
    Trigger,
    suspension,
)


@dataclass(slots=True)
class TaskProgress:
    """One task, and its attempts so far."""

    task: Task
    call: str | None = None
    state: TaskState = "queued"
    children: list[str] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    attempting: bool = False  # The last receipt is of an attempt that has not ended.
    reopenings: list[events.TaskReopened] = field(default_factory=list)
    shown: bool = False  # Its planner has been shown its last receipt.
    dismissal: str | None = None  # Why it is no longer wanted.
    dismissed_by: str = ""
    retired: str | None = None  # Why its check no longer has to pass.
    amended_by: str | None = None
    replaced_check: str | None = None  # The first that a planner replaced after it had started.

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def receipt(self) -> Receipt | None:
        return self.receipts[-1] if self.receipts else None

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def on_trunk(self) -> bool:
        return self.state in ON_TRUNK

    @property
    def has_started(self) -> bool:
        """Whether an agent has been briefed on it."""
        return any(each.owner for each in self.receipts)

    @property
    def lacks_dependency(self) -> bool:
        """Whether it ended only because a task that it comes after did not land."""
        is_killed = self.state == "killed" and not self.dismissal
        return is_killed and self.receipts[-1].failure_class == "dependency"

    @property
    def skipped(self) -> bool:
        """Whether the user took it out of the run."""
        return bool(self.dismissal) and self.dismissed_by == USER and not self.on_trunk

    @property
    def has_failed(self) -> bool:
        """Whether an attempt went wrong, and no later one has landed."""
        failures = (each.failure_class not in (None, "skipped") for each in self.receipts)
        return not self.on_trunk and any(failures)

    @property
    def after(self) -> tuple[str, ...]:
        return self.task.after + (self.reopenings[-1].after if self.reopenings else ())

    @property
    def usd(self) -> float:
        return sum(receipt.usd for receipt in self.receipts)

    @property
    def unpriced_calls(self) -> int:
        return sum(receipt.unpriced_calls for receipt in self.receipts)

    def start(self, model: str, base: str, context: Context) -> None:
        self.state, self.attempting = "active", True
        receipt = Receipt(
            task=self.id,
            attempt=len(self.receipts) + 1,
            owner=model,
            scope=self.task.scope,
            base=base,
            context=context,
            state="active",
            brief=self.task.brief,
            amended_by=self.amended_by,
        )
        self.receipts.append(receipt)

    def amend(self, task: Task, by: str) -> None:
        if self.has_started and by != USER and task.check != self.task.check:
            self.replaced_check = self.replaced_check or self.task.check or "the run's own check"
        self.task, self.amended_by = task, by
        if self.attempting:
            self.update_receipt(brief=task.brief, scope=task.scope, amended_by=by)

    def end(self, outcome: Outcome, tip: str) -> None:
        if not self.attempting:  # It ends without having started, and still leaves a receipt.
            self.start("", tip, Context())
        self.conclude(outcome)

    def conclude(self, outcome: Outcome) -> None:
        self.update_receipt(**dict(outcome))
        self.attempting = self.shown = False

    def dismiss(self, reason: str, by: str) -> None:
        """Mark the task as unwanted. A task that has ended keeps its receipt, but no longer waits
        for the user.
        """
        self.dismissal, self.dismissed_by = reason, by
        if self.state in ("failed", "needs_review"):
            self.state = "killed"

    def interrupt(self, ending: events.RunEnded, error_cause: ErrorCause | None) -> None:
        """Update the receipt of an attempt that was under way when its run ended."""
        if not self.attempting:
            return
        if self.state != "queued":  # A kill or a full disk kept its suspension from being recorded.
            outcome = suspension(ending.stop_reason or "error_threshold")
            fields = {name: getattr(outcome, name) for name in outcome.model_fields_set}
            self.update_receipt(**fields, blocker=ending.detail or None)
        receipt = self.receipts[-1]
        if receipt.stop_reason == "error_threshold" and not receipt.error_cause:
            self.update_receipt(error_cause=error_cause or "daemon_died")

    def add_shown_decisions(self, versions: dict[str, int]) -> None:
        context = self.receipts[-1].context
        shown = Context(sections=context.sections, decisions=context.decisions | versions)
        self.update_receipt(context=shown)

    def reopen(self, event: events.TaskReopened) -> None:
        if event.failure_class:
            self.update_receipt(
                state="failed",
                failure_class=event.failure_class,
                verifier=event.evidence,
                blocker=event.note.partition("\n")[0],
                stop_reason="error_threshold" if event.evidence else "human_interrupt",
                next_step=NextStep(kind="await_next_attempt"),
            )
        self.state, self.attempting, self.dismissal = "queued", False, None
        self.reopenings.append(event)

    def update_receipt(self, **fields: Any) -> None:
        """Change the latest receipt, and the task's state with it."""
        self.state = fields.get("state", self.state)
        self.receipts[-1] = self.receipts[-1].model_copy(update=fields)


class RunTasks(dict[str, TaskProgress]):
    """A run's tasks by id, in the order that they were opened."""

    def open(self, task: Task, call: str | None) -> None:
        self[task.id] = TaskProgress(task, call)
        if task.parent:
            self[task.parent].children.append(task.id)

    def unused_id(self, stem: str) -> str:
        """A new id for a task that the daemon opens."""
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", stem).strip("-")[:60]
        ids = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        return next(id for id in ids if id not in self)

    def ancestors(self, task: str) -> Iterator[TaskProgress]:
        """The task's parent, grandparent and so on."""
        while parent := self[task].task.parent:
            yield self[task := parent]

    def descendants(self, task: str) -> Iterator[TaskProgress]:
        """Every task below this one, depth first."""
        for child in self[task].children:
            yield self[child]
            yield from self.descendants(child)

    def predecessors(self, task: str) -> list[TaskProgress]:
        """The tasks that this one comes after, directly or not, nearest first."""
        order, seen = [task], {task}
        for id in order:
            new = [each for each in self[id].after if each not in seen]
            order += new
            seen.update(new)
        return [self[id] for id in order[1:]]

    def droppable(self, task: str) -> list[TaskProgress]:
        """This task and those below it, less any that has landed or is already dismissed."""
        subtree = (self[task], *self.descendants(task))
        return [each for each in subtree if not (each.on_trunk or each.dismissal)]

    def unfinished(self) -> list[TaskProgress]:
        return [each for each in self.values() if each.unfinished]

    def has_unfinished_below(self, task: str) -> bool:
        return any(each.unfinished for each in self.descendants(task))

    def triggered_by(self, trigger: Trigger) -> list[TaskProgress]:
        return [each for each in self.values() if each.task.trigger == trigger]

    def covers(self, task: str) -> tuple[str, ...]:
        """The sections that the task covers, or else those of its nearest ancestor that has any."""
        lineage = (self[task], *self.ancestors(task))
        return next((each.task.covers for each in lineage if each.task.covers), ())

    @property
    def declare_sections(self) -> bool:
        """Whether any task names its sections. None must without a planner, or with a spec of one
        section.
        """
        return any(each.task.covers for each in self.values())

    def receipts(self) -> list[Receipt]:
        return [receipt for each in self.values() for receipt in each.receipts]
