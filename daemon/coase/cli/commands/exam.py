"""`coase exam`."""

from collections.abc import Iterator

from coase.api.exam import CheckReport, ExamReport
from coase.api.status import SectionStatus
from coase.cli.options import AsJson, Run
from coase.cli.screen import say, show, show_json
from coase.cli.views.exam import examiners
from coase.cli.views.labels import state_label
from coase.records.text import one_line
from coase.reports.exam_report import describe_check
from coase.reports.lines import Line, Span, indented, paragraph, section
from coase.service.exam import get_exam
from coase.service.runs import current_workspace

_FAILURES_SHOWN = 20
_OUTPUT_LINES = 15


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Show what the exam says of each section of the spec, with its tests and their results."""
    exam = get_exam(current_workspace(), run)
    if as_json:
        show_json(exam.model_dump())
    elif exam.is_on or exam.checks:
        show(_lines(exam))
    else:
        say(f'Run {exam.run} has no exam. Add "exam" to `review.lenses` to have one.')


def _lines(exam: ExamReport) -> Iterator[Line]:
    for each in exam.sections:
        yield from _section(each, exam.checks_of(each.id))
    for check in (each for each in exam.checks if each.state == "failed" or each.rulings):
        yield from section(f"Check {check.id}", _details(check))
    yield from section("Examiners", examiners(exam.examiners))


def _section(status: SectionStatus, checks: list[CheckReport]) -> Iterator[Line]:
    yield [Span(one_line(status.id), "bold"), "  ", state_label(status.state)]
    if status.state != "failed":
        yield from indented(paragraph(one_line(status.reason or "", 600)))
    for check in checks:
        yield [f"  {check.id}  ", state_label(check.state), f"  {one_line(check.command)}"]
        yield from indented(paragraph(describe_check(check), "dim"), 4)


def _details(check: CheckReport) -> Iterator[Line]:
    if check.state == "failed":
        failed = [name for name, status in check.tests.items() if status == "failed"]
        yield from paragraph("\n".join(map(one_line, failed[:_FAILURES_SHOWN])), "red")
        if rest := failed[_FAILURES_SHOWN:]:
            yield [f"and {len(rest):,} more"]
        yield from paragraph("\n".join(check.output.splitlines()[-_OUTPUT_LINES:]), "dim")
    for ruling in check.rulings:
        yield [f"Disputed: {one_line(ruling.argument, 600)}"]
        outcome = "upheld it" if ruling.stands else "overruled it"
        yield [f"{ruling.examiner} {outcome}: {one_line(ruling.reason, 600)}"]
