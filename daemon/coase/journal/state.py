"""A run's state, computed by applying its events in order."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from coase.journal.costs import RunCost
from coase.journal.exam import ExamState
from coase.journal.landings import Landing, Landings
from coase.journal.notifications import NotificationState
from coase.journal.plan import PlanHistory
from coase.journal.progress import RunTasks, TaskProgress
from coase.journal.requests import RequestProgress, Requests
from coase.journal.store import Entry, Journal
from coase.records import events as e
from coase.records.errors import CoaseError, did_you_mean
from coase.records.exam import ExamEvent
from coase.records.next_steps import with_next_step
from coase.records.notifications import NotificationEvent
from coase.records.revisions import RequestAnswered, RequestMade
from coase.records.runs import USER, Breakage, Merge, Question, RunPhase
from coase.records.tasks import ROOT, ErrorCause, StopReason, UndoChange
from coase.records.verdicts import Caveat, CheckResults

ORPHANED = e.RunEnded(
    phase="interrupted", stop_reason=None, detail="The daemon ended while it was running."
)
"""The ending of a run that the journal shows as running while no daemon is alive."""


@dataclass
class RunState:
    run: str
    start: e.RunStarted = field(init=False)
    configuration: e.RunConfigured = field(init=False)
    chosen_check: e.CheckChosen | None = None
    phase: RunPhase | Literal["planned"] = "running"
    stop_reason: StopReason | None = None
    error_cause: ErrorCause | None = None
    bad_keys: tuple[str, ...] = ()
    detail: str = ""
    resumptions: int = 0
    replayed: bool = False
    only_planning: bool = False  # Under `--plan-only`, until the user resumes from the plan.
    started_at: float = 0.0
    clock: float = 0.0
    notices: list[str] = field(default_factory=list)
    cost: RunCost = field(default_factory=RunCost)

    tasks: RunTasks = field(default_factory=RunTasks)
    plan: PlanHistory = field(default_factory=PlanHistory)
    set_aside: dict[str, str] = field(default_factory=dict)
    exam: ExamState = field(default_factory=ExamState)

    checks_used: dict[str, None] = field(default_factory=dict)  # Each that `verify` has been.
    base_results: dict[str, CheckResults] = field(default_factory=dict)  # By command.
    retirements: list[e.TestsRetired] = field(default_factory=list)
    test_edits: tuple[Caveat, ...] = ()  # From the base to `green`.
    failing: tuple[str, ...] = ()  # What fails at `green`.
    always_fresh: bool = False  # The run's check has failed in a fresh checkout only.
    longest_check: float = 0.0  # In seconds, among those that raised the time limit.
    judgement: e.RunJudged | None = None  # The latest.

    base: str = ""
    tip: str = ""
    green: str = ""
    checked: str = ""  # The ratchet's last commit: `green`, or a later one.
    landings: Landings = field(default_factory=Landings)
    undos: dict[str, Landing] = field(default_factory=dict)  # By the id of the undone change.
    collisions: Counter[str] = field(default_factory=Counter)  # By path.
    sizes: dict[str, int] = field(default_factory=dict)  # Lines, of the files that the run changed.
    conflicts: dict[str, e.ChangesCollided] = field(default_factory=dict)  # By change id.
    pending_undos: list[str] = field(default_factory=list)  # Changes still to be undone, in order.
    holds: dict[str, e.HoldTaken] = field(default_factory=dict)  # By holder.
    flaky: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    merges: dict[str, Merge] = field(default_factory=dict)
    breakages: dict[str, Breakage] = field(default_factory=dict)  # By change id.

    board: list[e.Posted] = field(default_factory=list)
    mail: defaultdict[str, list[e.Messaged]] = field(default_factory=lambda: defaultdict(list))
    # For each task that has yet to act on a message from the user, how much mail it must read.
    unheard: dict[str, int] = field(default_factory=dict)
    corrections: list[e.Corrected] = field(default_factory=list)
    questions: dict[str, Question] = field(default_factory=dict)
    requests: Requests = field(default_factory=Requests)
    notifications: NotificationState = field(default_factory=NotificationState)
    reviews: list[e.Reviewed] = field(default_factory=list)
    compared_decisions: set[tuple[str, int]] = field(default_factory=set)

    was_verified: bool = False  # A revision may have reopened it since.
    _outdated_reviews: dict[str, int] = field(default_factory=dict)  # How many, by task.

    @classmethod
    def read(cls, journal: Journal, run: str) -> Self:
        return cls(run).catch_up(journal, after=0)

    def catch_up(self, journal: Journal, after: int) -> Self:
        """Apply the stored events whose sequence numbers are above `after`."""
        for entry in journal.entries(self.run, after=after):
            self.apply(entry)
        return self

    @property
    def public_phase(self) -> RunPhase:
        """The phase as clients and scripts know it, for whom a planned run is paused."""
        return "paused" if self.phase == "planned" else self.phase

    @property
    def branch(self) -> str:
        return f"coase/{self.run}"

    @property
    def verify(self) -> str | None:
        """The run's own check."""
        chosen = self.chosen_check.verify if self.chosen_check else None
        return self.configuration.verify or chosen

    @property
    def excused(self) -> frozenset[str]:
        return frozenset(self.start.excused)

    def droppable(self) -> frozenset[str]:
        """The tests that need not run. Only the user can retire one that failed on the base."""
        base = self.base_results.get(self.verify or "")
        to_fix = base.failures if base else frozenset()
        retired = (
            name
            for each in self.retirements
            for name in each.tests
            if each.by == USER or name not in to_fix
        )
        return self.excused.union(
            retired, self.exam.dropped_tests().difference(base.tests if base else ())
        )

    @property
    def tip_is_verified(self) -> bool:
        judged = self.judgement
        return judged is not None and judged.commit == self.tip and not judged.blockers

    def model_for(self, progress: TaskProgress) -> str | None:
        """Return the model of the task's next attempt: the last one chosen, or its role's."""
        chosen = (each.model for each in reversed(progress.reopenings) if each.model)
        return next(chosen, self.configuration.task_models.get(progress.task.role))

    @property
    def rejected_in_green(self) -> tuple[str, ...]:
        """Tasks whose merge the user rejected, while `green` has the change and not its undo."""
        rejected = {each.change for each in self.merges.values() if each.state == "rejected"}
        if not rejected or self.phase == "verified":
            return ()
        later = {each.change for each in self.landings.since(self.green)}
        undone = {change for change, undo in self.undos.items() if undo.change not in later}
        for progress in self.tasks.values():  # A task does the undo where it conflicts.
            trigger = progress.task.trigger
            if isinstance(trigger, UndoChange) and set(self.work_of(progress.id)) - later:
                undone.add(trigger.change)
        in_green = map(self.landings.find, rejected - later - undone)
        return tuple(sorted({each.task for each in in_green if each}))

    @property
    def pending_merges(self) -> list[Merge]:
        return [each for each in self.merges.values() if each.state == "pending"]

    @property
    def open_breakages(self) -> list[Breakage]:
        declared = self.breakages.values()
        return [each for each in declared if each.state == "open" and each.change in self.landings]

    def work_of(self, task: str) -> list[str]:
        """The ids of the task's work changes that have not been undone, latest first."""
        work = (each for each in reversed(self.landings.of_task(task)) if each.kind == "work")
        return [each.change for each in work if each.changed and each.change not in self.undos]

    def work_after(self, commit: str) -> list[Landing]:
        """The agents' changes that have landed since a commit, and have not been undone."""
        later = (each for each in self.landings.since(commit) if each.kind == "work")
        return [each for each in later if each.changed and each.change not in self.undos]

    def unheeded_requests(self) -> list[RequestProgress]:
        """The open requests with no reply, but for one that is the only reason for later work."""
        match self.requests.open:
            case [only] if not only.amid_work and self.work_after(only.tip):
                return []
            case several:
                return [each for each in several if not each.reply]

    @property
    def intakes(self) -> dict[str, Landing]:
        """For each commit that a revision has taken in, its merge. Oldest first."""
        merges = (each for each in self.landings.of_task(USER) if each.kind == "intake")
        return {each.change.partition(":")[2]: each for each in merges}

    def current_reviews(self, task: str) -> list[e.Reviewed]:
        """The task's reviews since it last landed work, or was amended or corrected."""
        later = self.reviews[self._outdated_reviews.get(task, 0) :]
        return [each for each in later if each.task == task]

    def corrections_for(self, task: str) -> tuple[str, ...]:
        """What the user has said to the task, or to a planner above it."""
        lineage = {task, *(each.id for each in self.tasks.ancestors(task))}
        return tuple(each.text for each in self.corrections if each.task in lineage)

    def require_planner(self) -> None:
        if not self.tasks[ROOT].task.delegates:
            raise CoaseError(
                f"Run {self.run} has no plan: `{self.start.mode}` mode has no planner."
            )

    def find_task(self, id: str, similar: Iterable[str] = ()) -> TaskProgress:
        """Looks up an id that the user gave. `similar` adds to the ids that the error suggests."""
        if id not in self.tasks:
            nearest = did_you_mean(id, [*self.tasks, *similar])
            raise CoaseError(f"Run {self.run} has no task `{id}`.{nearest} See `coase status`.")
        return self.tasks[id]

    def find_merge(self, id: str) -> Merge:
        if id not in self.merges:
            nearest = did_you_mean(id, self.merges)
            raise CoaseError(f"Run {self.run} has no merge `{id}`.{nearest} See `coase merges`.")
        return self.merges[id]

    def apply_ending(self, ending: e.RunEnded) -> None:
        """Apply an ending that the journal lacks, because the daemon died or the disk was full."""
        self.apply(Entry(ending, self.started_at, self.clock))

    def apply(self, entry: Entry) -> None:
        self.clock = entry.clock
        self.started_at = self.started_at or entry.at
        # Each group of cases passes the events that it does not handle to the next group.
        match event := entry.event:
            case e.CallReserved():
                self._charge(event.task, 0.0, self.cost.reserve(event))
            case e.CallSettled():
                task = self.cost.in_flight[event.call].task
                self._charge(task, event.usd, self.cost.settle(event))
            case _:
                self._apply_trunk(event)

    def _charge(self, task: str, usd: float, unpriced_calls: int) -> None:
        progress = self.tasks.get(task)
        if progress and (receipt := progress.receipt) and (usd or unpriced_calls):
            unpriced = max(receipt.unpriced_calls + unpriced_calls, 0)
            progress.update_receipt(usd=receipt.usd + usd, unpriced_calls=unpriced)

    def _apply_trunk(self, event: e.Event) -> None:  # noqa: C901 - one flat case for each event
        match event:
            case e.ChangeLanded():
                self.landings.add(landing := Landing(**vars(event)))
                self.tip = event.commit
                if self.reviews and event.changed and event.kind == "work":
                    self._outdated_reviews[event.task] = len(self.reviews)
                if event.undoes:
                    self.undos[event.undoes] = landing
            case e.ChangesCollided():
                self.collisions.update(event.paths)
                self.conflicts[event.change] = event
            case e.UndoOrdered():
                self.pending_undos.append(event.change)
            case e.UndoDone():
                self.pending_undos.remove(event.change)
            case e.FilesMeasured():
                self.sizes |= event.lines
            case e.HoldTaken():
                self.holds[event.holder] = event
            case e.HoldReleased():
                self.holds.pop(event.holder, None)
            case e.MergeProposed():
                self.merges[event.merge.id] = event.merge
            case e.MergeJudged(merge=id, state=state, reason=reason):
                judgement = {"state": state, "reason": reason}
                self.merges[id] = self.merges[id].model_copy(update=judgement)
            case e.BreakageOpened():
                self.breakages[event.breakage.change] = event.breakage
            case e.BreakageClosed(change=id):
                self.breakages[id] = self.breakages[id].model_copy(update={"state": event.state})
            case _:
                self._apply_check(event)

    def _apply_check(self, event: e.Event) -> None:
        match event:
            case e.BaseChecked():
                self.base_results[event.command] = event.results
            case e.TurnedGreen():
                self.green = self.checked = event.commit
                self.test_edits = event.test_edits
                self.failing = self.start.excused if event.failing is None else event.failing
            case e.RatchetAdvanced():
                self.checked = event.commit
            case e.FreshCheckFailed():
                self.green = self.checked = self.base
                self.failing = self.start.failing
                self.always_fresh, self.base_results, self.test_edits = True, {}, ()
            case e.CheckTimed():
                self.longest_check = event.seconds
            case e.FlakeSeen():
                self.flaky[event.command].update(event.tests)
            case e.TestsRetired():
                self.retirements.append(event)
            case e.RunJudged():
                self.judgement = event
            case _:
                self._apply_task(event)

    def _apply_task(self, event: e.Event) -> None:  # noqa: C901 - one flat case for each event
        tasks = self.tasks
        match event:
            case e.TaskOpened():
                tasks.open(event.task, event.call)
                self._update_plan(event.task.id)
            case e.TaskAmended():
                tasks[event.task.id].amend(event.task, event.by)
                self._outdated_reviews[event.task.id] = len(self.reviews)
                self._update_plan(event.task.id)
            case e.PlanOrdered():
                self.plan.order = {id: place for place, id in enumerate(event.tasks)}
            case e.AttemptStarted():
                tasks[event.task].start(event.model, event.base, event.context)
                self._note_corrections([tasks[event.task]])
            case e.TaskBlocked():
                tasks[event.task].update_receipt(
                    state="blocked", blocker=event.blocker, next_step=event.next_step
                )
            case e.TaskContinued():
                cleared = dict.fromkeys(("blocker", "stop_reason", "error_cause", "next_step"))
                tasks[event.task].update_receipt(state="active", **cleared)
            case e.AttemptSuspended():
                tasks[event.task].update_receipt(**dict(event.outcome))
            case e.AttemptEnded():
                tasks[event.task].end(event.outcome, self.tip)
            case e.TaskFailed():
                tasks[event.task].conclude(event.outcome)
            case e.TaskDismissed():
                tasks[event.task].dismiss(event.reason, event.by)
                self._update_plan(event.task)
            case e.DecisionsShown():
                tasks[event.task].add_shown_decisions(event.versions)
            case e.TaskVerified():
                tasks[event.task].update_receipt(
                    state="verified", verifier=event.evidence, next_step=None
                )
            case e.TaskReopened():
                tasks[event.task].reopen(event)
                self._update_plan(event.task)
            case e.ReceiptsShown():
                for task in event.tasks:
                    tasks[task].shown = True
            case e.CheckRetired():
                tasks[event.task].retired = event.reason
            case _:
                self._apply_run(event)

    def _update_plan(self, id: str) -> None:
        task = (progress := self.tasks[id]).task
        if task.parent and self.tasks[task.parent].task.delegates and not task.trigger:
            self.plan.update(id, None if progress.dismissal else task)

    def _note_corrections(self, tasks: Iterable[TaskProgress]) -> None:
        for progress in (each for each in tasks if each.attempting):
            requests = (each.request.text for each in self.requests.open)
            if said := (*self.corrections_for(progress.id), *requests):
                progress.update_receipt(corrections=said)

    def _apply_run(self, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                self.start, self.only_planning = event, event.plan_only
                self.base = self.tip = self.green = self.checked = event.origin.base
                self.failing = event.failing
            case e.RunConfigured():
                self.configuration = event
                self._note_check()
            case e.CheckChosen():
                self.chosen_check = event
                self._note_check()
            case e.RunResumed():
                self.only_planning &= self.phase != "planned"
                self.only_planning |= event.plan_only
                self.phase, self.stop_reason, self.detail = "running", None, ""
                self.error_cause, self.bad_keys = None, ()
                self.resumptions += 1
            case e.RunEnded():
                self._end(event)
            case e.RepliesReplayed():
                self.replayed = True
            case e.Noticed():
                self.notices.append(with_next_step(event.text, event.next_step))
            case e.SectionsSetAside():
                self.set_aside |= event.reasons
            case _:
                self._apply_message(event)

    def _note_check(self) -> None:
        if self.verify:
            self.checks_used[self.verify] = None

    def _end(self, event: e.RunEnded) -> None:
        self.phase = "planned" if event.plan_ready else event.phase
        self.stop_reason, self.error_cause = event.stop_reason, event.error_cause
        self.bad_keys = event.bad_keys
        self.detail = with_next_step(event.detail, event.next_step, "\n")
        if (event.phase, event.stop_reason) == ("failed", "error_threshold"):
            self.error_cause = self.tasks[ROOT].receipts[-1].failure_class
        for progress in self.tasks.values():
            progress.interrupt(event, self.error_cause)
        if event.phase == "verified":
            self.was_verified = True
            self._answer_requests(event.detail)

    def _answer_requests(self, summary: str) -> None:
        """Without a reply, the answer is the root's summary, or its authors' if it has no agent."""
        for each in self.requests.open:
            authors = dict.fromkeys(landing.task for landing in self.work_after(each.tip))
            theirs = " ".join(self.tasks[id].receipts[-1].summary for id in authors)
            has_agent = self.tasks[ROOT].receipts[-1].owner
            each.answer = each.reply or (summary if has_agent else theirs)
            each.changed = bool(authors)

    def _apply_message(self, event: e.Event) -> None:  # noqa: C901 - one flat case for each event
        match event:
            case e.Posted():
                self.board.append(event)
            case e.Messaged():
                self.mail[event.to].append(event)
                if event.sender == USER and event.to in self.tasks:
                    self.unheard[event.to] = len(self.mail[event.to])
            case e.UserHeard():
                del self.unheard[event.task]
            case e.Corrected():
                self.corrections.append(event)
                self._outdated_reviews[event.task] = len(self.reviews)
                self._note_corrections(self.tasks.values())
            case e.Asked():
                self.questions[event.question.id] = event.question
            case e.Answered(question=id):
                self.questions[id] = self.questions[id].model_copy(update={"answer": event.text})
            case RequestMade():
                amid_work = any(each.task.parent for each in self.tasks.unfinished())
                self.requests.add(event, self.tip, amid_work=amid_work)
                self._note_corrections(self.tasks.values())
            case RequestAnswered():
                self.requests[event.request].reply = event.text
            case e.Reviewed():
                self.reviews.append(event)
            case NotificationEvent():
                self.notifications.apply(event)
            case ExamEvent():
                self.exam.apply(event)
            case e.DecisionCompared():
                self.compared_decisions.add((event.decision, event.version))
