"""Renders a run as the Markdown description of a pull request."""

from coase.records.tasks import ROOT
from coase.reports import rendering
from coase.reports.run_report import RunReport


def pull_request_description(report: RunReport) -> str:
    tasks = report.state.tasks
    work = [
        each for each in (tasks[ROOT], *tasks.descendants(ROOT)) if report.state.work_of(each.id)
    ]
    return rendering.markdown(
        "description.md.j2",
        report=report,
        status=report.status,
        state=report.state,
        built=[each for each in work if each.state == "verified"],
        unbuilt=[each for each in tasks.descendants(ROOT) if each.state != "verified"],
    )
