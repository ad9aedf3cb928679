"""Loads a project, and follows its files on disk through saves, pulls and branch switches.

The server watches the disk itself, since several editors cannot, or do not by default.
"""

import os
from collections.abc import Collection

import anyio
import watchfiles
from anyio import to_thread
from anyio.abc import TaskStatus
from lsprotocol import types as lsp

from coase.config.places import CONFIG_NAME
from coase.records.errors import CoaseError
from coase.workspace.roots import CheckOptions, load_check_options
from coase.workspace.scanner import IGNORE_FILES, SKIPPED_FOLDERS
from coase_lsp.project import Project
from coase_lsp.server import Server

_MAX_CHANGES_BEFORE_RELOAD = 1000  # Beyond this the system's queue of events may have overflowed.
_POLL_SECONDS = 10


def register(server: Server) -> None:
    watchers: dict[Project, _FileWatcher] = {}

    async def watch(project: Project) -> None:
        watchers[project] = _FileWatcher(server, project)
        try:
            await watchers[project].run()
        finally:
            del watchers[project]

    server.services.append(watch)

    @server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def reported(params: lsp.DidChangeWatchedFilesParams) -> None:
        for project, path in filter(None, (server.locate(each.uri) for each in params.changes)):
            if watcher := watchers.get(project):
                watcher.enqueue([path])


class _FileWatcher:
    """Changes queue up while earlier ones are read, so reads never overtake each other."""

    def __init__(self, server: Server, project: Project) -> None:
        self._server = server
        self._project = project
        self._pending: set[str] = set()
        self._has_pending = anyio.Event()
        self._logged_skips: set[str] = set()

    def enqueue(self, paths: Collection[str]) -> None:
        self._pending.update(paths)
        self._has_pending.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            # Watch first, so that no change is missed during the load.
            await tasks.start(self._watch_disk)
            await self._read(None)
            while True:
                await self._has_pending.wait()
                changed, self._pending, self._has_pending = self._pending, set(), anyio.Event()
                rules_changed = any(path.endswith((CONFIG_NAME, *IGNORE_FILES)) for path in changed)
                too_many = len(changed) > _MAX_CHANGES_BEFORE_RELOAD
                await self._read(None if rules_changed or too_many or "." in changed else changed)

    async def _watch_disk(self, task_status: TaskStatus[None]) -> None:
        root = self._project.root
        task_status.started()  # The watch is set up before the next await lets the caller go on.
        try:
            # Not `ignore_permission_denied`, which hides every failure and leaves half a watch.
            async for changes in watchfiles.awatch(root, watch_filter=None):
                paths = {os.path.relpath(file, root) for _, file in changes}
                if seen := [path for path in paths if SKIPPED_FOLDERS.isdisjoint(path.split("/"))]:
                    self.enqueue(seen)
        except* (OSError, RuntimeError) as errors:
            problem = f"Coase cannot watch {root} ({errors.exceptions[0]})"
            self._server.show_message(f"{problem}, so it will poll instead.")
        while True:
            self.enqueue(["."])
            await anyio.sleep(_POLL_SECONDS)

    async def _read(self, changed: set[str] | None) -> None:
        project = self._project
        if changed is None:
            affected = await project.load(await self._options()) | project.buffers.keys()
        else:
            affected = await project.refresh(changed)
        self._server.publish(project, affected)
        for path in project.disk.skip_reasons.keys() - self._logged_skips:
            self._logged_skips.add(path)
            notice = f"Skipped {path}: {project.disk.skip_reasons[path]}."
            self._server.window_log_message(lsp.LogMessageParams(lsp.MessageType.Info, notice))
        for listener in self._server.disk_listeners:
            await listener(project, changed)
        self._server.refresh_lenses(project)

    async def _options(self) -> CheckOptions:
        try:
            return await to_thread.run_sync(load_check_options, self._project.root)
        except CoaseError as error:
            self._server.show_message(str(error), lsp.MessageType.Error)
            return self._project.index.settings
