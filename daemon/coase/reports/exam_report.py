"""Describes a run's exam in full: its sections, checks and examiners."""

from collections import Counter
from collections.abc import Iterable

from coase.api.exam import CheckReport, ExamReport, Ruling
from coase.api.status import ExaminerStatus
from coase.journal.exam import CheckProgress, ExaminerProgress
from coase.journal.state import RunState
from coase.records.text import count
from coase.reports.exam import section_statuses


def exam_report(state: RunState) -> ExamReport:
    return ExamReport(
        run=state.run,
        is_on=state.exam.is_on,
        sections=section_statuses(state),
        checks=tuple(map(_check, state.exam.checks.values())),
        examiners=examiner_statuses(state),
    )


def examiner_statuses(state: RunState) -> tuple[ExaminerStatus, ...]:
    return tuple(map(_examiner, state.exam.examiners.values()))


def describe_check(check: CheckReport) -> str:
    """Such as `11 of 12 tests pass`, with whatever else a reader needs to weigh the result."""
    tally = Counter(check.tests.values())
    notes: Iterable[tuple[object, str]] = (
        (tally, f"{tally['passed']:,} of {count(tally.total(), 'test')} passed"),
        (check.caught and check.state == "passed", "it failed at first"),
        (check.passes_on_base, "it passes without the work too"),
        (any(each.stands for each in check.rulings), "it stood in a dispute"),
        (check.withdrawal is None and not all(r.stands for r in check.rulings), "it was corrected"),
    )
    return "; ".join(text for applies, text in notes if applies)


def _examiner(progress: ExaminerProgress) -> ExaminerStatus:
    return ExaminerStatus(
        id=progress.id,
        round=progress.round,
        state="active" if progress.unfinished else "handed_in" if progress.handed_in else "failed",
        reason=progress.failure,
    )


def _check(progress: CheckProgress) -> CheckReport:
    check, result = progress.check, progress.result
    arguments = {each.examiner: each.reason for each in progress.disputes}
    rulings = (
        Ruling(
            examiner=r.examiner, argument=arguments[r.examiner], stands=r.stands, reason=r.reason
        )
        for r in progress.rulings
    )
    return CheckReport(
        id=check.id,
        covers=check.covers,
        command=check.command,
        files=check.files,
        state=progress.state,
        caught=progress.caught,
        passes_on_base=check.passes_on_base,
        tests=result.tests if result else {},
        output=result.output if result else "",
        rulings=tuple(rulings),
        withdrawal=progress.withdrawal,
    )
