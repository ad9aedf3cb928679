"""Code lenses from every source, and keeping those that the editor shows up to date.

An editor may drop a request to refresh: VS Code waits a moment before it asks, and never asks if
the document loses the focus meanwhile, as to a dialog or a page. So a refresh counts as done only
once the editor holds what it would be sent now.
"""

import functools
from collections.abc import Collection

import anyio
from lsprotocol import types as lsp

from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import Server

_FIRST_WAIT_SECONDS = 1.0


def register(server: Server) -> None:
    shown = _Shown(server)

    @server.feature(lsp.TEXT_DOCUMENT_CODE_LENS)
    async def lenses(params: lsp.CodeLensParams) -> list[lsp.CodeLens] | None:
        return await server.query(params.text_document.uri, shown.hand_over)

    async def on_disk_change(project: Project, _: Collection[str] | None) -> None:
        shown.review(project)

    server.lens_listeners.append(shown.review)
    server.disk_listeners.append(on_disk_change)
    server.buffer_listeners.append(shown.edited)


class _Shown:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._held: dict[tuple[Project, str], list[lsp.CodeLens]] = {}
        self._awaited: dict[tuple[Project, str], anyio.Event] = {}  # Set when the editor asks.

    def hand_over(self, project: Project, document: EditorDocument) -> list[lsp.CodeLens]:
        lenses, key = self._gather(project, document), (project, document.path)
        if document.path in project.buffers:
            self._held[key] = lenses
        if asked := self._awaited.get(key):
            asked.set()
        return lenses

    def review(self, project: Project) -> None:
        for path in project.buffers:
            self._pursue(project, path, asks_anyway=False)

    def edited(self, project: Project, path: str) -> None:
        if path in project.buffers:
            self._pursue(project, path, asks_anyway=True)
        else:
            self._held.pop((project, path), None)

    def _pursue(self, project: Project, path: str, *, asks_anyway: bool) -> None:
        if (project, path) not in self._awaited and self._can_refresh:
            self._awaited[project, path] = anyio.Event()
            self._server.spawn(functools.partial(self._catch_up, project, path, asks_anyway))

    async def _catch_up(self, project: Project, path: str, asks_anyway: bool) -> None:
        """Ever more slowly, since an editor never asks about a document that is out of sight."""
        seconds = _FIRST_WAIT_SECONDS
        try:
            if asks_anyway:
                await self._is_asked(project, path, seconds)
            while await self._server.query(project.uri(path), self._is_behind):
                self._server.workspace_code_lens_refresh(None)
                asked = await self._is_asked(project, path, seconds)
                seconds = _FIRST_WAIT_SECONDS if asked else 2 * seconds
        finally:
            del self._awaited[project, path]

    async def _is_asked(self, project: Project, path: str, seconds: float) -> bool:
        asked = self._awaited[project, path] = anyio.Event()
        with anyio.move_on_after(seconds):
            await asked.wait()
        return asked.is_set()

    def _is_behind(self, project: Project, document: EditorDocument) -> bool:
        held = self._held.get((project, document.path), [])
        return document.path in project.buffers and held != self._gather(project, document)

    def _gather(self, project: Project, document: EditorDocument) -> list[lsp.CodeLens]:
        return [lens for source in self._server.lens_sources for lens in source(project, document)]

    @property
    def _can_refresh(self) -> bool:
        workspace = self._server.client_capabilities.workspace
        return bool(workspace and workspace.code_lens and workspace.code_lens.refresh_support)
