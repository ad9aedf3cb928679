"""The events of a run, from which its state is computed.

An event is stored under its class's name, with its fields. Both are the journal's format: add
fields with defaults, and rename nothing. `journal.upgrades` derives new fields for older events.
"""

from typing import Any, ClassVar, Literal, Self

from coase.records.next_steps import NextStep
from coase.records.record import Record
from coase.records.runs import (
    Breakage,
    BreakageState,
    ChangeKind,
    Document,
    Merge,
    MergeState,
    Origin,
    PostKind,
    Question,
    Rebuild,
    Remark,
    RunPhase,
)
from coase.records.tasks import (
    Context,
    ErrorCause,
    Evidence,
    FailureClass,
    Outcome,
    RunErrorCause,
    StopReason,
    Task,
)


class Event(Record):
    kinds: ClassVar[dict[str, type["Event"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Event.kinds[cls.__name__] = cls


# The run


class RunStarted(Event):
    documents: tuple[Document, ...] = ()
    origin: Origin
    mode: str = "tree"
    here: bool = False
    plan_only: bool = False
    rebuild: Rebuild | None = None
    failing: tuple[str, ...] = ()  # The tests that failed on the base.
    excused: tuple[str, ...] = ()  # Those of them that need not pass.

    def sections_to_build(self, selected: tuple[str, ...]) -> tuple[str, ...]:
        """The sections that the run is to build, given those that its documents select."""
        return self.rebuild.sections if self.rebuild else selected


class RunConfigured(Event):
    """The settings in force. They are loaded again each time that the run is resumed."""

    overrides: dict[str, dict[str, Any]]
    models: dict[str, str]
    task_models: dict[str, str] = {}  # By the name of a task's role.
    verify: str | None
    check_seconds: float = 0.0  # The check's duration on the base.
    usd: float
    minutes: float


class CheckChosen(Event):
    """The root chose the run's check, because none was detected in the repository."""

    verify: str
    setup: str | None = None


class RunResumed(Event):
    pass


class RunEnded(Event):
    """The run is no longer running. Unless it is verified, it can be resumed."""

    phase: RunPhase
    stop_reason: StopReason | None
    error_cause: ErrorCause | None = None
    detail: str = ""
    next_step: NextStep | None = None
    plan_ready: bool = False  # A `--plan-only` run paused because its plan is complete.

    @classmethod
    def by_error(cls, cause: RunErrorCause, detail: str, next_step: NextStep | None = None) -> Self:
        """A pause for an error that is no task's fault."""
        return cls(
            phase="paused",
            stop_reason="error_threshold",
            error_cause=cause,
            detail=detail,
            next_step=next_step,
        )


class Noticed(Event):
    """A notice for the user."""

    text: str
    next_step: NextStep | None = None


# Costs


class CallReserved(Event):
    call: str
    role: str
    task: str
    model: str
    usd: float


class CallSettled(Event):
    call: str
    usd: float
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    billed: bool = True  # False for a request that the provider rejected.


# Tasks


class TaskOpened(Event):
    task: Task
    call: str | None = None  # The tool call that opened it.


class AttemptStarted(Event):
    task: str
    model: str
    base: str
    context: Context


class TaskBlocked(Event):
    task: str
    blocker: str
    next_step: NextStep | None = None


class TaskContinued(Event):
    """The attempt continues, after being blocked or suspended."""

    task: str


class AttemptSuspended(Event):
    """The run ended in mid-attempt."""

    task: str
    outcome: Outcome


class AttemptEnded(Event):
    task: str
    outcome: Outcome


class TaskFailed(Event):
    """The task's landed work turned out to be wrong, and the task gets no further attempt."""

    task: str
    outcome: Outcome


class TaskDismissed(Event):
    """The task is no longer wanted. The scheduler ends it, and keeps its draft."""

    task: str
    reason: str


class TaskVerified(Event):
    task: str
    evidence: Evidence


class TaskReopened(Event):
    task: str
    note: str  # The message for its agent.
    failure_class: FailureClass | None = None  # Set if the last attempt turned out to have failed.
    evidence: Evidence | None = None
    model: str | None = None
    after: tuple[str, ...] = ()
    approved: bool = False  # The user overrules its open review findings.


class DecisionsShown(Event):
    task: str
    versions: dict[str, int]


class ReceiptsShown(Event):
    """A planner has been told how these tasks ended."""

    tasks: tuple[str, ...]


class CheckRetired(Event):
    task: str
    reason: str


class SectionsSetAside(Event):
    reasons: dict[str, str]


# The trunk


class ChangeLanded(Event):
    change: str  # An opaque idempotency key.
    task: str
    commit: str
    parent: str
    merge: Literal["none", "clean", "syntax"] = "none"
    changed: tuple[str, ...] = ()
    kind: ChangeKind = "other"
    undoes: str | None = None  # For an undo, the id of the change that it reverts.


class ChangesCollided(Event):
    """A change did not merge with the tip, and goes to an arbiter."""

    change: str
    task: str
    rivals: tuple[str, ...]  # The tasks that had changed the same paths.
    paths: tuple[str, ...]
    base: str  # This and the next two are commits.
    ours: str
    theirs: str


class UndoOrdered(Event):
    change: str


class UndoDone(Event):
    change: str


class FilesMeasured(Event):
    lines: dict[str, int]  # By path; 0 for a file that is gone.


class HoldTaken(Event):
    holder: str
    paths: tuple[str, ...]
    reason: str
    deadline: float  # On the run's clock, `Ledger.clock`.


class HoldReleased(Event):
    holder: str


class TurnedGreen(Event):
    commit: str


class FlakeSeen(Event):
    command: str
    tests: tuple[str, ...]


class MergeProposed(Event):
    merge: Merge


class MergeJudged(Event):
    merge: str
    state: MergeState
    reason: str | None = None


class BreakageOpened(Event):
    breakage: Breakage


class BreakageClosed(Event):
    change: str
    state: BreakageState


# Messages, questions and reviews


class Posted(Event):
    author: str
    kind: PostKind
    text: str


class Messaged(Event):
    sender: str
    to: str
    text: str


class Asked(Event):
    question: Question


class Answered(Event):
    question: str
    text: str


class Reviewed(Event):
    review: str  # The same for the lenses that reviewed one draft together.
    task: str
    attempt: int = 1
    lens: str
    remarks: tuple[Remark, ...]


class DecisionCompared(Event):
    """This version of a decision has been checked for conflicts with the others."""

    decision: str
    version: int
