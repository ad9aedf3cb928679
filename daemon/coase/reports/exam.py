"""Works out what the exam shows about each section of the spec."""

from collections import defaultdict
from dataclasses import dataclass

from coase.api.status import SectionStatus
from coase.journal.exam import CheckProgress, ExaminerProgress
from coase.journal.state import RunState
from coase.records.exam import ExamSection
from coase.records.text import short_list


# @design(unseen-exam v1)
def section_statuses(state: RunState) -> tuple[SectionStatus, ...]:
    exam = state.exam
    checks: defaultdict[str, list[CheckProgress]] = defaultdict(list)
    for check in exam.checks.values():
        for id in check.check.covers:
            checks[id].append(check)
    examiners = {id: each for each in exam.examiners.values() for id in each.sections}
    built = {id for each in state.tasks.values() if each.on_trunk for id in each.task.covers}
    has_work = any(map(state.work_of, state.tasks))
    return tuple(
        _Section(state, each, checks[each.id], examiners.get(each.id), built, has_work).status()
        for each in exam.configuration.sections
    )


def is_marked(state: RunState, check: CheckProgress) -> bool:
    """Whether the check has a result for the work that is on the trunk now."""
    if not check.result:
        return False
    later = state.landings.since(check.result.commit)
    return all(each.kind == "exam" or not each.changed for each in later)


def awaits_marking(state: RunState) -> bool:
    exam = state.exam
    due = exam.standing if exam.is_on else [each for each in exam.standing if each.marks]
    if exam.is_on and (exam.unfinished() or exam.due_rounds()):
        return True
    return not all(is_marked(state, each) for each in due)


@dataclass(frozen=True)
class _Section:
    state: RunState
    section: ExamSection
    checks: list[CheckProgress]
    examiner: ExaminerProgress | None  # The latest that it was assigned to.
    built: set[str]  # The sections that tasks on the trunk cover.
    has_work: bool

    def status(self) -> SectionStatus:
        id, title = self.section.id, self.section.title
        if failing := [each.id for each in self.checks if each.failing]:
            reason = f"It fails {', '.join(failing)}."
            return SectionStatus(id=id, title=title, state="failed", reason=reason)
        aside, unseen = self._set_aside(), self._passed_unseen()
        # Passing on the base proves nothing about new work, but does show that none was needed.
        needed_no_work = aside is not None or self.section.built or not self.has_work
        skipped = [name for each in unseen for name in each.tests_that("skipped")]
        proofs = [each for each in unseen if needed_no_work or not each.check.passes_on_base]
        if proofs and all(map(self._predates_an_undo, proofs)):
            reason = "A change was undone after its tests passed."
            return SectionStatus(id=id, title=title, state="untested", reason=reason)
        if proofs and not skipped:
            return SectionStatus(id=id, title=title, state="proven")
        if aside is not None:
            return SectionStatus(id=id, title=title, state="set_aside", reason=aside)
        if skipped:
            reason = f"Some of its tests were skipped: {short_list(skipped)}."
        else:
            reason = "Its tests pass without the work too." if unseen else self._why_untested()
        return SectionStatus(id=id, title=title, state="untested", reason=reason)

    def _predates_an_undo(self, check: CheckProgress) -> bool:
        later = self.state.landings.since(check.marks[-1].commit)
        return bool(self.state.pending_undos) or any(each.kind == "undo" for each in later)

    def _set_aside(self) -> str | None:
        """The reason. A heading's reason holds for those sections below it that no task built."""
        reasons, lineage = self.state.set_aside, (self.section.id, *self.section.ancestors)
        if self.section.id not in reasons and self.built.intersection(lineage):
            return None
        return next((reasons[id] for id in lineage if id in reasons), None)

    def _passed_unseen(self) -> list[CheckProgress]:
        """Its own examiners' passing checks, that were set after the last one that it failed."""
        caught = (each.round for each in self.checks if each.caught and each.withdrawal is None)
        last_caught, examiners = max(caught, default=0), self.state.exam.examiners
        return [
            each
            for each in self.checks
            if each.passing and each.round > last_caught
            if self.section.id in examiners[each.check.examiner].sections
        ]

    def _why_untested(self) -> str:
        examiner, standing = self.examiner, [c for c in self.checks if c.withdrawal is None]
        if not self.state.exam.is_on:
            return "The exam is off."
        if examiner and examiner.failure is not None:
            return f"Its examiner, {examiner.id}, handed nothing in. {examiner.failure}".strip()
        if not (examiner and examiner.handed_in) or not all(each.result for each in standing):
            return "It has not been marked yet."
        if any(each.caught for each in standing):
            return "It passed its tests only after its authors had seen them."
        if withdrawals := [each.withdrawal for each in self.checks if each.withdrawal is not None]:
            return f"Its check was withdrawn: {withdrawals[-1]}"
        return examiner.handed_in.untestable.get(self.section.id, "Its examiner set no test.")
