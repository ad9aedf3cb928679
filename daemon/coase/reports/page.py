"""Renders a run as a self-contained HTML page, or as the Markdown description of a pull request."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from coase.delivery.unfinished import tasks_after_green
from coase.journal.progress import TaskProgress
from coase.records.tasks import ROOT, UNFINISHED, TaskState
from coase.reports import rendering
from coase.reports.charts import Axis, Chart, Series, running_total
from coase.reports.history import RunHistory
from coase.reports.run_report import RunReport


class TimelineBar(NamedTuple):
    """A span in one state, in fractions of the run's time. A final state has no length."""

    start: float
    length: float
    state: TaskState


class TimelineRow(NamedTuple):
    progress: TaskProgress
    depth: int
    bars: list[TimelineBar]


def run_page(report: RunReport) -> str:
    history, status = report.history, report.status
    time = Axis.of_time(status.seconds)
    return rendering.html(
        "run.html.j2",
        report=report,
        status=status,
        state=report.state,
        started=datetime.fromtimestamp(status.started_at, UTC),
        time=time,
        rows=list(_timeline(history, time)),
        activity=_activity_chart(history, time),
        spending=_spending_chart(history, time),
    )


def pull_request_description(report: RunReport) -> str:
    state, tasks = report.state, report.state.tasks
    work = [each for each in (tasks[ROOT], *tasks.descendants(ROOT)) if state.work_of(each.id)]
    later = tasks_after_green(state)
    return rendering.markdown(
        "description.md.j2",
        report=report,
        status=report.status,
        state=state,
        built=[each for each in work if each.state == "verified" and each.id not in later],
        unbuilt=[
            each for each in tasks.descendants(ROOT) if each.state != "verified" or each.id in later
        ],
    )


def _timeline(history: RunHistory, time: Axis) -> Iterator[TimelineRow]:
    tasks = history.state.tasks
    for progress in (tasks[ROOT], *tasks.descendants(ROOT)):
        state_changes = history.state_changes[progress.id]
        ends = [*(each.seconds for each in state_changes[1:]), history.state.clock]
        bars = []
        for (start, state), end in zip(state_changes, ends, strict=True):
            lasts = state in UNFINISHED or state in ("landed", "needs_review")
            length = (end - start) / time.end if lasts else 0
            bars.append(TimelineBar(start / time.end, length, state))
        yield TimelineRow(progress, len(list(tasks.ancestors(progress.id))), bars)


def _activity_chart(history: RunHistory, time: Axis) -> Chart:
    commits, end = [each.seconds for each in history.landings], history.state.clock
    lines = [
        Series("commits", 0, running_total(commits, end)),
        Series("conflicts", 1, running_total(history.conflicts, end)),
    ]
    return Chart(time, Axis.of_counts(max(len(commits), len(history.conflicts))), lines)


def _spending_chart(history: RunHistory, time: Axis) -> Chart:
    usd = history.state.cost.usd
    points = [(0, 0), *history.spending, (history.state.clock, usd)]
    return Chart(time, Axis.of_money(usd), [Series("spent", 0, points)])
