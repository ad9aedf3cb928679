"""The state of a run's exam, computed by applying its events in order."""

from dataclasses import dataclass, field

from coase.records import exam as e
from coase.records.results import TestStatus

_OFF = e.ExamConfigured(sections=(), rounds=0, usd=0.0, keep=False)


@dataclass(slots=True)
class ExaminerProgress:
    """An examiner that writes tests, and how far it has got."""

    id: str
    round: int
    sections: tuple[str, ...]
    decisions: dict[str, int] = field(default_factory=dict)  # The versions that it has been sent.
    requests: set[str] = field(default_factory=set)  # The calls in which it asked for a decision.
    warned: bool = False
    handed_in: e.ExamHandedIn | None = None
    failure: str | None = None
    may_be_replaced: bool = False  # It failed, and the exam has been given more money since.

    @property
    def unfinished(self) -> bool:
        return not self.handed_in and self.failure is None


@dataclass(slots=True)
class CheckProgress:
    """One check of the exam, with its results and disputes."""

    check: e.ExamCheck
    round: int
    marks: list[e.CheckMarked] = field(default_factory=list)
    disputes: list[e.CheckDisputed] = field(default_factory=list)
    rulings: list[e.DisputeRuled] = field(default_factory=list)
    caught: bool = False
    """It failed when first marked, or once corrected, so the authors saw it before it passed."""
    corrected: bool = False  # Since it was last marked.
    withdrawal: str | None = None  # The reason.
    withdrawn_by_user: bool = False

    @property
    def id(self) -> str:
        return self.check.id

    @property
    def result(self) -> e.CheckMarked | None:
        return self.marks[-1] if self.marks and not self.corrected else None

    @property
    def state(self) -> e.CheckState:
        if self.withdrawal is not None:
            return "withdrawn"
        return "unmarked" if not self.result else "passed" if self.result.passed else "failed"

    @property
    def passing(self) -> bool:
        return self.state == "passed"

    @property
    def failing(self) -> bool:
        return self.state == "failed"

    @property
    def needs_replacing(self) -> bool:
        """Whether its sections need new tests, because it can no longer prove them."""
        if self.withdrawal is None:
            return self.caught
        # Another examiner would only guess again at what the user is asked, or has ruled out.
        last = self.rulings[-1] if self.rulings else None
        return bool(last and not (last.stands or last.corrected or last.ambiguous))

    @property
    def failed_tests(self) -> list[str]:
        return self.tests_that("failed")

    def tests_that(self, status: TestStatus) -> list[str]:
        """The tests with this status at the latest marking."""
        tests = self.marks[-1].tests if self.marks else {}
        return [name for name in tests if tests[name] == status]


@dataclass
class ExamState:
    configuration: e.ExamConfigured = field(default_factory=lambda: _OFF)
    examiners: dict[str, ExaminerProgress] = field(default_factory=dict)
    checks: dict[str, CheckProgress] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # By path, the examiner that has it.
    published: e.ExamFiles = field(default_factory=dict)

    @property
    def is_on(self) -> bool:
        return self.configuration.rounds > 0

    @property
    def standing(self) -> list[CheckProgress]:
        return [each for each in self.checks.values() if each.withdrawal is None]

    @property
    def failing(self) -> list[CheckProgress]:
        return [each for each in self.checks.values() if each.failing]

    def unfinished(self) -> list[ExaminerProgress]:
        return [each for each in self.examiners.values() if each.unfinished]

    def due_rounds(self) -> dict[str, int]:
        """For each section that needs a new examiner, that examiner's round."""
        counted = (each for each in self.examiners.values() if not each.may_be_replaced)
        latest = {id: each.round for each in counted for id in each.sections}
        replaced = (each for each in self.checks.values() if each.needs_replacing)
        spent = {id for c in replaced for id in c.check.covers if c.round >= latest.get(id, 0)}
        due = (each.id for each in self.configuration.sections)
        rounds = {id: latest.get(id, 0) + 1 for id in due if id in spent or id not in latest}
        return {id: round for id, round in rounds.items() if round <= self.configuration.rounds}

    def next_examiner(self, skip: int = 0) -> str:
        disputes = sum(len(each.disputes) for each in self.checks.values())
        return f"exam-{len(self.examiners) + disputes + skip + 1}"

    def files_of(self, checks: list[CheckProgress]) -> e.ExamFiles:
        """The files that these checks need: their own, and those that their examiners share."""
        own = {path for each in checks for path in each.check.files}
        claimed = {path for each in self.checks.values() for path in each.check.files}
        authors = {each.check.examiner for each in checks}
        handed_in = filter(None, (self.examiners[id].handed_in for id in authors))
        shared = {path for each in handed_in for path in each.files} - claimed
        return {path: self.sources[path] for path in sorted(own | shared)}

    def dropped_tests(self) -> set[str]:
        """The tests that have been marked, and that the exam has since taken off the trunk."""
        marked = {name for c in self.checks.values() for mark in c.marks for name in mark.tests}
        kept = (each.marks[-1].tests for each in self.standing if each.marks and self.published)
        return marked.difference(*kept)

    def is_published(self, path: str) -> bool:
        return path in self.published

    def apply(self, event: e.ExamEvent) -> None:
        match event:
            case e.ExamConfigured():
                self._configure(event)
            case e.ExaminerAssigned(examiner=id):
                self.examiners[id] = ExaminerProgress(id, event.round, event.sections)
            case e.DecisionsSentToExaminer():
                self.examiners[event.examiner].decisions |= event.versions
            case e.ExaminerAsked():
                self.examiners[event.examiner].requests.add(event.call)
            case e.ExaminerWarned():
                self.examiners[event.examiner].warned = True
            case e.ExaminerFailed():
                self.examiners[event.examiner].failure = event.reason
            case e.ExamHandedIn():
                self._hand_in(event)
            case e.ExamPublished():
                self.published = event.files
            case _:
                self._apply_to_check(event)

    def _configure(self, event: e.ExamConfigured) -> None:
        if event.usd > self.configuration.usd:
            for each in self.examiners.values():
                each.may_be_replaced = each.failure is not None
        self.configuration = event

    def _hand_in(self, event: e.ExamHandedIn) -> None:
        examiner = self.examiners[event.examiner]
        examiner.handed_in = event
        self.checks |= {each.id: CheckProgress(each, examiner.round) for each in event.checks}
        self.sources |= dict.fromkeys(event.files, event.examiner)

    def _apply_to_check(self, event: e.ExamEvent) -> None:
        match event:
            case e.CheckMarked():
                progress = self.checks[event.check]
                progress.caught |= not event.passed and (progress.corrected or not progress.marks)
                progress.marks.append(event)
                progress.corrected = False
            case e.CheckDisputed():
                self.checks[event.check].disputes.append(event)
            case e.DisputeRuled():
                self._rule(self.checks[event.check], event)
            case e.CheckWithdrawn():
                progress = self.checks[event.check]
                progress.withdrawal, progress.withdrawn_by_user = event.reason, True

    def _rule(self, progress: CheckProgress, ruling: e.DisputeRuled) -> None:
        progress.rulings.append(ruling)
        if ruling.corrected:
            self.sources |= dict.fromkeys(ruling.corrected, ruling.examiner)
            progress.corrected = True
            progress.check = progress.check.model_copy(
                update={"passes_on_base": ruling.passes_on_base}
            )
            progress.caught &= not ruling.cleared
        elif not ruling.stands:
            progress.withdrawal = ruling.reason
