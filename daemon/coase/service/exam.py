"""Reads a run's exam."""

from coase.api.exam import ExamReport
from coase.config.places import Places
from coase.reports.exam_report import exam_report
from coase.service.runs import load_state


def get_exam(places: Places, run: str | None) -> ExamReport:
    return exam_report(load_state(places, run))
