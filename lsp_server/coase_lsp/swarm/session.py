"""Caches a workspace's latest run for the editor, and refreshes it from the daemon or journal."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

import anyio
from anyio import to_thread
from lsprotocol import types as lsp

from coase.api import wire
from coase.api.client import Client
from coase.api.enquiries import AskSurvey, Survey, enquire
from coase.api.source_map import AskCoverage, AskExamMap, Coverage, ExamMap
from coase.api.status import Status
from coase.config.consent import grant
from coase.config.places import Places
from coase.records.errors import CoaseError, ConsentError
from coase.records.runs import Caller
from coase.records.text import first_few
from coase_lsp.project import Project
from coase_lsp.swarm.annotations import RunAnnotations
from coase_lsp.swarm.command_table import CommandArgs
from coase_lsp.swarm.exam_view import ExamView
from coase_lsp.swarm.headings import HeadingAnnotations
from coase_lsp.swarm.run_actions import is_prose
from coase_lsp.swarm.sidebar import Sidebar
from coase_lsp.swarm.ui import EditorUI

_Answer = TypeVar("_Answer")
_Reply = TypeVar("_Reply", bound=wire.Message)
_NO_EXAM = ExamMap(sections=(), texts={})


class WorkspaceSession:
    def __init__(self, ui: EditorUI, project: Project, places: Places) -> None:
        self.ui = ui
        self.project = project
        self.places = places
        self.annotations = RunAnnotations(project)
        self.heading_annotations = HeadingAnnotations(project)
        self.status: Status | None = None
        self.survey: Survey | None = None
        self.exam = _NO_EXAM
        self.started: str | None = None
        """The run that was last started from this editor."""
        self.starting = anyio.Lock()
        self._sidebar = Sidebar(ui, project, self.annotations)
        self._exam_view = ExamView(ui, project)
        self._why_no_run = "This workspace has no runs yet."
        self._journal_stamp: object = None
        self._last_survey_inputs: object = None
        self._last_coverage_inputs: object = None
        self._last_exam_inputs: object = None
        self._prose_paths: set[str] = set()  # All that has been open, and so may be again.
        self._status_lock = anyio.Lock()
        self._survey_lock = anyio.Lock()

    def caller(self, **overrides: dict[str, object]) -> Caller:
        return Caller(environ=dict(os.environ) | self.ui.keys, overrides=overrides)

    def require_saved(self, paths: Collection[str]) -> None:
        if unsaved := sorted(self.project.unsaved.intersection(paths)):
            raise CoaseError(
                f"{first_few(unsaved)} has edits that are not saved. Save or undo them."
            )

    async def current(self, args: CommandArgs) -> Status:
        """Returns the current status of the run that a command is for."""
        await self.refresh_status()
        if self.status is None:
            raise CoaseError(self._why_no_run)
        if args.run not in (None, self.status.run):
            raise CoaseError(f"That was about run {args.run}, and a later run has taken its place.")
        return self.status

    async def ask(
        self, request: Callable[[Client], _Answer], client: Client | None = None
    ) -> _Answer:
        """Sends a request to the daemon, asking the user for any consent that it needs."""
        client = client or Client(self.places)
        while True:
            try:
                answer = await to_thread.run_sync(request, client, abandon_on_cancel=True)
            except ConsentError as error:
                title = "Coase needs your consent"
                if not await self.ui.confirm(title, [error.question], ["Allow"]):
                    raise
                grant(error.key)
            else:
                await self.refresh_status()
                return answer

    async def refresh_status(self) -> None:
        """Reads the status if the journal changed, or the run is running: its daemon may die."""
        async with self._status_lock:
            journal = self.places.journal
            stamp = _stamp(journal), _stamp(journal.with_name(f"{journal.name}-wal"))
            if stamp[0] and (stamp != self._journal_stamp or self.is_running):
                status, self._journal_stamp = await self._read(), stamp
                if not (status and self.status and status.run == self.status.run):
                    self.survey = self._last_survey_inputs = None
                self.status = status
                self._show()

    async def refresh_survey(self) -> Survey | None:
        """Locates the run's open merges, questions and breakages again, if they may have moved."""
        async with self._survey_lock:
            status = self.status
            if status and (inputs := self._survey_inputs(status)) != self._last_survey_inputs:
                query = AskSurvey(run=status.run)
                survey = await self._query(query, Survey) if inputs else None
                if self.status and self.status.run == status.run:
                    self.survey, self._last_survey_inputs = survey, inputs
                    self._show()
            return self.survey

    async def refresh_coverage(self) -> None:
        """Reads the state of the open specs' sections again, if it may have changed."""
        self._prose_paths.update(filter(is_prose, self.project.buffers))
        inputs = self._coverage_inputs(self.status) if self.status and self._prose_paths else None
        if inputs != self._last_coverage_inputs:
            query, self._last_coverage_inputs = AskCoverage(paths=tuple(self._prose_paths)), inputs
            idle = not self.is_running  # As of now: the answer may predate the run's end.
            coverage = await self._query(query, Coverage) if inputs else None
            specs = coverage.specs if coverage else {}
            run = self.status.run if self.status else None
            self.heading_annotations.update(specs, run, can_rebuild=idle)
            self.ui.server.refresh_lenses(self.project)

    async def refresh_exam(self) -> None:
        """Reads the exam's tests of the latest run's spec again, if they may have changed."""
        status = self.status
        if (inputs := self._exam_inputs(status) if status else None) != self._last_exam_inputs:
            self._last_exam_inputs = inputs
            exam = await self._query(AskExamMap(paths=status.spec), ExamMap) if status else None
            self.exam = exam or _NO_EXAM
            await self._exam_view.update(self.exam, status)

    @property
    def is_running(self) -> bool:
        return self.status is not None and self.status.state == "running"

    async def _read(self) -> Status | None:
        try:
            live = await to_thread.run_sync(Client(self.places).look, None, abandon_on_cancel=True)
            return live or (await enquire(self.places, wire.Look(run=None), wire.Snapshot)).status
        except (CoaseError, OSError) as error:
            self._why_no_run = self._log(error)
            return None

    async def _query(self, query: wire.Message, answer: type[_Reply]) -> _Reply | None:
        try:
            return await enquire(self.places, query, answer)
        except (CoaseError, OSError) as error:
            self._log(error)
            return None

    def _survey_inputs(self, status: Status) -> object:
        """Returns all that a survey depends on, or None while there is nothing to locate."""
        open_items = status.pending_merges, status.questions, status.breakages
        head, moves = self._head_stamps()
        if status.state != "running":
            return open_items, head, moves, status.state, status.tip, status.green
        if status.breakages:
            return open_items, head, moves, [each.state for each in status.tasks]
        if self.survey and not all(each.spot for each in self.survey.merges):
            return open_items, head, moves
        return (open_items, head) if any(open_items) else None

    def _coverage_inputs(self, status: Status) -> object:
        if status.state != "running":
            return len(self._prose_paths), status.state, self._journal_stamp, self._head_stamps()
        in_sight = not self.project.buffers.keys().isdisjoint(status.spec)
        states = [each.state for each in status.tasks]
        progress = in_sight and (states, status.set_aside, status.sections)
        return len(self._prose_paths), status.run, status.plan_only, progress

    def _exam_inputs(self, status: Status) -> object:
        saved = [_stamp(self.project.root / path) for path in status.spec]
        if status.state != "running":
            return saved, status.state, self._journal_stamp, self._head_stamps()
        # While a check fails it is marked again and again, which may leave its section as it was.
        failing = any(each.state == "failed" for each in status.sections)
        progress = failing and (status.blockers, status.tasks[:1], self._head_stamps())
        return saved, status.run, status.sections, status.examiners, progress

    def _head_stamps(self) -> tuple[object, object]:
        """The first stamp changes with the branch, and the second with the commit too."""
        git = self.places.git_dir
        return _stamp(git / "HEAD"), _stamp(git / "logs/HEAD")

    def _show(self) -> None:
        if changed := self.annotations.update(self.status, self.survey):
            self.ui.server.publish(self.project, changed)
            self.ui.server.refresh_lenses(self.project)
        self._sidebar.update(self.status, self.survey)

    def _log(self, error: Exception) -> str:
        self.ui.server.window_log_message(lsp.LogMessageParams(lsp.MessageType.Log, str(error)))
        return str(error)


def _stamp(file: Path) -> tuple[int, int] | None:
    """An empty file counts as none: each reader of the journal makes one, and removes it."""
    try:
        found = file.stat()
    except OSError:
        return None
    return (found.st_mtime_ns, found.st_size) if found.st_size else None
