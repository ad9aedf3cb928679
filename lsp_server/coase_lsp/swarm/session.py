"""One workspace's latest run, as this editor knows it. The journal is the truth, not this."""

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
from coase.api.source_map import AskCoverage, Coverage
from coase.api.status import Status
from coase.config.consent import grant
from coase.config.places import Places
from coase.records.errors import CoaseError, ConsentError
from coase.records.runs import Caller
from coase_lsp.project import Project
from coase_lsp.swarm.annotations import RunAnnotations
from coase_lsp.swarm.coverage import HeadingAnnotations
from coase_lsp.swarm.run_actions import is_prose
from coase_lsp.swarm.sidebar import Sidebar
from coase_lsp.swarm.targets import CommandArgs
from coase_lsp.swarm.ui import EditorUI, name_list

_Answer = TypeVar("_Answer")
_Reply = TypeVar("_Reply", bound=wire.Message)


class WorkspaceSession:
    def __init__(self, ui: EditorUI, project: Project, places: Places) -> None:
        self.ui = ui
        self.project = project
        self.places = places
        self.annotations = RunAnnotations(project)
        self.heading_annotations = HeadingAnnotations(project)
        self.status: Status | None = None
        self.survey: Survey | None = None
        self.started: str | None = None
        """The run that was last started from this editor."""
        self.starting = anyio.Lock()
        self._sidebar = Sidebar(ui, project, self.annotations)
        self._absence = "This workspace has no runs yet."
        self._looked: object = None
        self._surveyed: object = None
        self._covered: object = None
        self._prose: set[str] = set()  # All that has been open, and so may be again.
        self._looking = anyio.Lock()
        self._surveying = anyio.Lock()

    def caller(self, **overrides: dict[str, object]) -> Caller:
        return Caller(environ=dict(os.environ) | self.ui.keys, overrides=overrides)

    def require_saved(self, paths: Collection[str]) -> None:
        if unsaved := sorted(self.project.unsaved.intersection(paths)):
            raise CoaseError(
                f"{name_list(unsaved)} has edits that are not saved. Save or undo them."
            )

    async def current(self, args: CommandArgs) -> Status:
        """The run that a command is for, as it stands now."""
        await self.look()
        if self.status is None:
            raise CoaseError(self._absence)
        if args.run not in (None, self.status.run):
            raise CoaseError(f"That was about run {args.run}, and a later run has taken its place.")
        return self.status

    async def ask(
        self, request: Callable[[Client], _Answer], client: Client | None = None
    ) -> _Answer:
        """Ask the daemon, started if need be; and the user, for any consent that it wants."""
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
                await self.look()
                return answer

    async def look(self) -> None:
        """Read the status, unless it cannot have changed. A daemon may die without a word."""
        async with self._looking:
            journal = self.places.journal
            stamp = _stamp(journal), _stamp(journal.with_name(f"{journal.name}-wal"))
            if stamp[0] and (stamp != self._looked or self._is_running):
                status, self._looked = await self._read(), stamp
                if not (status and self.status and status.run == self.status.run):
                    self.survey = self._surveyed = None
                self.status = status
                self._show()

    async def resurvey(self) -> Survey | None:
        """Have the run's open matters placed again, unless they cannot have moved."""
        async with self._surveying:
            status = self.status
            if status and (grounds := self._grounds(status)) != self._surveyed:
                enquiry = AskSurvey(run=status.run)
                survey = await self._enquire(enquiry, Survey) if grounds else None
                if self.status and self.status.run == status.run:
                    self.survey, self._surveyed = survey, grounds
                    self._show()
            return self.survey

    async def recount(self) -> None:
        """Learn how the sections of the open specs stand, unless that cannot have changed."""
        self._prose.update(filter(is_prose, self.project.buffers))
        grounds = self._coverage_grounds(self.status) if self.status and self._prose else None
        if grounds != self._covered:
            enquiry, self._covered = AskCoverage(paths=tuple(self._prose)), grounds
            idle = not self._is_running  # As of now: the answer may predate the run's end.
            coverage = await self._enquire(enquiry, Coverage) if grounds else None
            self.heading_annotations.update(coverage.specs if coverage else {}, can_rebuild=idle)
            self.ui.server.refresh_lenses(self.project)

    @property
    def _is_running(self) -> bool:
        return self.status is not None and self.status.state == "running"

    async def _read(self) -> Status | None:
        try:
            live = await to_thread.run_sync(Client(self.places).look, None, abandon_on_cancel=True)
            return live or (await enquire(self.places, wire.Look(run=None), wire.Snapshot)).status
        except (CoaseError, OSError) as error:
            self._absence = self._log(error)
            return None

    async def _enquire(self, enquiry: wire.Message, answer: type[_Reply]) -> _Reply | None:
        try:
            return await enquire(self.places, enquiry, answer)
        except (CoaseError, OSError) as error:
            self._log(error)
            return None

    def _grounds(self, status: Status) -> object:
        """All that a survey depends on. None while there is nothing to place."""
        matters = status.pending_merges, status.questions, status.breakages
        head, moves = self._checked_out()
        if status.state != "running":
            return matters, head, moves, status.state, status.tip, status.green
        if status.breakages:
            return matters, head, moves, [each.state for each in status.tasks]
        if self.survey and not all(each.spot for each in self.survey.merges):
            return matters, head, moves
        return (matters, head) if any(matters) else None

    def _coverage_grounds(self, status: Status) -> object:
        if status.state != "running":
            return len(self._prose), status.state, self._looked, self._checked_out()
        in_sight = not self.project.buffers.keys().isdisjoint(status.spec)
        progress = in_sight and ([each.state for each in status.tasks], status.set_aside)
        return len(self._prose), status.run, status.plan_only, progress

    def _checked_out(self) -> tuple[object, object]:
        """The first changes with the branch, and the second with the commit too."""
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
