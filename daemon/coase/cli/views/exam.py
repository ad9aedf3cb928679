"""Summarises the exam in a run's status."""

from collections.abc import Iterator, Sequence
from typing import get_args

from coase.api.status import ExaminerStatus, Status
from coase.cli.views.labels import name_list, state_label
from coase.records.exam import SectionState
from coase.records.text import one_line
from coase.reports.lines import Line, Span, table


def exam_summary(status: Status) -> Iterator[Line]:
    """The sections by state. While examiners work there is nothing to tell but that."""
    if not status.examiners:
        return
    if status.state == "running" and (
        active := [e for e in status.examiners if e.state == "active"]
    ):
        yield [f"Writing tests: {name_list([each.id for each in active])}"]
        if all(each.round == 1 for each in status.examiners):
            return
    by_state = {
        state: [each.id for each in status.sections if each.state == state]
        for state in get_args(SectionState)
    }
    rows: list[Line] = [
        [f"{len(ids):,}", state_label(state), name_list(ids)]
        for state, ids in by_state.items()
        if ids
    ]
    yield from table(rows, right={0})


def examiners(statuses: Sequence[ExaminerStatus]) -> Iterator[Line]:
    rows: list[Line] = [
        [e.id, Span(f"round {e.round}", "dim"), state_label(e.state), one_line(e.reason or "", 300)]
        for e in statuses
    ]
    return table(rows)
