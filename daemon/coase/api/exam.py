"""A run's exam, as clients see it. The fields' names are the keys of `coase exam --json`."""

from coase.api.status import ExaminerStatus, SectionStatus
from coase.records.exam import CheckState
from coase.records.record import Record
from coase.records.results import TestStatus


class Ruling(Record):
    examiner: str
    argument: str  # The disputing planner's.
    stands: bool
    reason: str


class CheckReport(Record):
    id: str
    covers: tuple[str, ...]
    command: str
    files: tuple[str, ...]
    state: CheckState
    caught: bool  # It failed when it was first marked.
    passes_on_base: bool
    tests: dict[str, TestStatus]  # As last marked. Empty if its runner names none.
    output: str  # Of a failure.
    rulings: tuple[Ruling, ...]
    withdrawal: str | None


class ExamReport(Record):
    run: str
    is_on: bool
    sections: tuple[SectionStatus, ...]
    checks: tuple[CheckReport, ...]
    examiners: tuple[ExaminerStatus, ...]

    def checks_of(self, section: str) -> list[CheckReport]:
        return [each for each in self.checks if section in each.covers]
