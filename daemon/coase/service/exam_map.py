"""Lists the exam's tests under their sections, over all runs, with the line of each test."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from coase.api import source_map as ask
from coase.api.exam import CheckReport
from coase.api.source_map import Lead, Leads, PlacedCheck, PlacedTest, ToLine, ToText
from coase.config.places import Places
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.journal.transcript import Transcript
from coase.records.errors import CoaseError
from coase.records.files import Edits
from coase.records.text import text_of
from coase.reports.coverage import SectionOutcome
from coase.reports.exam_report import describe_check, exam_report
from coase.reports.locations import find_test, locations_in
from coase.service.runs import load_state, open_journal
from coase.service.sections import coverage_index, version_of

_Line = tuple[str, int]  # A path, and a line from 1.


def map_exam(places: Places, paths: tuple[str, ...]) -> ask.ExamMap:
    index, locator = coverage_index(places, paths), _Locator(places)
    sections = []
    for key in ((path, id) for path in paths for id in index.known.get(path, ())):
        if (history := index.history(key)) and (examined := index.examined(key, history[-1])):
            sections.append(
                ask.ExaminedSection(
                    to=ask.ToSection(path=key[0], section=key[1], text=examined.section.text),
                    version=version_of(history[-1].section, history, examined),
                    checks=tuple(locator.checks(examined)),
                )
            )
    return ask.ExamMap(sections=tuple(sections), texts=locator.absent)


def section_tests(places: Places, query: ask.AskTests) -> Leads:
    index, key = coverage_index(places, [query.path]), (query.path, query.section)
    history = [each for each in index.history(key) if query.run in (None, each.state.run)]
    if not (examined := history and index.examined(key, history[-1])):
        return Leads(title="No run has examined this section.")
    checks = sorted(_Locator(places).checks(examined), key=lambda c: c.report.state != "failed")
    if leads := tuple(lead for each in checks for lead in _leads(each)):
        return Leads(title=f"Tests for {examined.section.title}", leads=leads)
    reason = examined.exam and examined.exam.reason
    return Leads(title=f"The exam has no test of this section. {reason or ''}".strip())


def run_file(places: Places, run: str, path: str) -> str:
    if (text := _Locator(places).text(load_state(places, run), path)) is None:
        raise CoaseError(f"Run {run} no longer has {path}.")
    return text


def _leads(check: PlacedCheck) -> Iterator[Lead]:
    report = check.report
    if report.state == "failed":
        page = ToText(name=f"Output of {report.id}.txt", text=report.output)
        yield Lead(label=f"Output of {report.id}", detail=report.command, to=page)
    for test in sorted(check.tests, key=lambda each: each.status != "failed"):
        if to := test.failure or test.at:
            yield Lead(label=test.name, note=f"{test.status}, {report.id}", to=to)
    if (to := check.failure or check.at) and (not check.tests or report.state == "withdrawn"):
        detail = report.withdrawal or describe_check(report)
        yield Lead(label=report.command, note=f"{report.state}, {report.id}", detail=detail, to=to)


class _Locator:
    def __init__(self, places: Places) -> None:
        self.absent: dict[str, dict[str, str]] = {}
        """By run and path, the texts of the test files that the workspace lacks."""
        self._root = places.root
        self._repository = Repository(places.root)
        self._draft = cache(partial(_read_draft, places))
        self._placed: dict[str, list[PlacedCheck]] = {}

    def checks(self, outcome: SectionOutcome) -> Iterator[PlacedCheck]:
        state = outcome.state
        if state.run not in self._placed:
            self._placed[state.run] = [self._place(state, c) for c in exam_report(state).checks]
        return (c for c in self._placed[state.run] if outcome.section.id in c.report.covers)

    def text(self, state: RunState, path: str) -> str | None:
        """A file as the run has it. The journal has the exam's files that are not on the trunk."""
        examiner = None if state.exam.is_published(path) else state.exam.sources.get(path)
        if examiner:
            file = self._draft(state.run, examiner).get(path)
        else:
            file = self._repository.snapshot(state.tip).file(path)
        return text_of(file.content) if file else None

    def _place(self, state: RunState, report: CheckReport) -> PlacedCheck:
        texts = {path: text for path in report.files if (text := self.text(state, path))}
        absent = {path: text for path, text in texts.items() if not self._is_here(path, text)}
        self.absent.setdefault(state.run, {}).update(absent)

        def lead(at: _Line | None) -> ToLine | None:
            return at and ToLine(path=at[0], line=at[1], run=state.run if at[0] in absent else None)

        top = next(((path, 1) for path in texts), None)
        starts = {name: find_test(name, texts) for name in report.tests}
        named = locations_in(report.output, texts.__contains__)
        failures = sorted((path, line) for path, lines in named.items() for line in lines)
        owners = {_test_around(each, starts.values()): each for each in reversed(failures)}
        tests = (
            PlacedTest(
                name=name,
                status=status,
                at=lead(starts[name] or top),
                failure=lead(owners.get(starts[name])) if status == "failed" else None,
            )
            for name, status in report.tests.items()
        )
        failure = lead(next(iter(failures), None))
        return PlacedCheck(report=report, at=lead(top), failure=failure, tests=tuple(tests))

    def _is_here(self, path: str, text: str) -> bool:
        file = self._root / path
        return file.is_file() and text_of(file.read_bytes()) == text


def _test_around(line: _Line, starts: Iterable[_Line | None]) -> _Line | None:
    return max((at for at in starts if at and at[0] == line[0] and at <= line), default=None)


def _read_draft(places: Places, run: str, examiner: str) -> Edits:
    with open_journal(places) as journal:
        return Transcript.read(journal, run, examiner).edits
