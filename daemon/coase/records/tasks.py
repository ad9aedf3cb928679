"""Tasks, and the receipts that their attempts leave."""

from typing import Literal, TypeAlias

from coase.records.record import Record

ROOT = "root"

TaskState: TypeAlias = Literal[
    "queued", "active", "blocked", "needs_review", "landed", "verified", "failed", "killed"
]
StopReason: TypeAlias = Literal[
    "goal_met",
    "human_interrupt",
    "wall_clock",
    "budget_cap",
    "turn_cap",
    "no_progress",
    "error_threshold",
    "gave_up",
]
FailureClass: TypeAlias = Literal[
    "check",  # Its check failed.
    "gate",  # The gate refused it.
    "review",  # A severe finding stayed open.
    "conflict",  # It could not be merged.
    "regression",  # It landed, and broke what had passed.
    "rejected",  # The user rejected its merge.
    "dependency",  # A task that it comes after did not land.
    "model",  # The provider would not take its requests.
    "stuck",  # It went round in circles, ran out of turns or gave up.
    "skipped",  # The user took it out of the run.
    "internal",  # A fault in Coase.
]

UNFINISHED: frozenset[TaskState] = frozenset({"queued", "active", "blocked"})
ON_TRUNK: frozenset[TaskState] = frozenset({"landed", "verified"})


class Task(Record):
    """What an agent is asked to do."""

    id: str
    parent: str | None
    role: str  # For display. Only `swarm.roles` knows what a name means.
    delegates: bool = False  # Its agent opens tasks for others, and writes no code.
    title: str
    brief: str
    scope: tuple[str, ...] = ()
    check: str | None = None  # None means the run's own.
    after: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    covers: tuple[str, ...] = ()
    fork: bool = False
    cause: str | None = None  # What made the daemon open it; None if an agent did.


class Context(Record):
    """The spec sections, and the versions of decisions, that an agent was shown."""

    sections: tuple[str, ...] = ()
    decisions: dict[str, int] = {}


class Evidence(Record):
    """A check that the daemon ran."""

    command: str
    exit_code: int
    commit: str
    output: str


class Outcome(Record):
    """How an attempt stands."""

    state: TaskState
    result: str | None = None
    changed: tuple[str, ...] = ()
    summary: str = ""
    verifier: Evidence | None = None
    failure_class: FailureClass | None = None
    blocker: str | None = None
    stop_reason: StopReason | None = None
    next_action: str | None = None
    outside_scope: str | None = None
    uncited: str | None = None
    notes: tuple[str, ...] = ()


def suspension(reason: StopReason | None) -> Outcome:
    """How an attempt stands when its run ends around it."""
    advice = "`coase resume` goes on from its last turn."
    return Outcome(state="queued", stop_reason=reason, next_action=advice)


class Receipt(Outcome):
    """The account of one attempt at a task."""

    task: str
    attempt: int
    owner: str  # The model.
    scope: tuple[str, ...]
    base: str
    context: Context
    usd: float = 0.0
    unpriced_calls: int = 0  # To a harness that has not said what they cost. `usd` lacks them.
