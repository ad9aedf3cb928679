"""Publishes which buffers have unsaved edits, so that Coase does not overwrite their files."""

import contextlib

import anyio

from coase.api.unsaved import announce
from coase.config.places import NoRepositoryError, Places
from coase.syntax.source import Source
from coase_lsp.project import Project
from coase_lsp.server import Server

_POLL_SECONDS = 0.5


def register(server: Server) -> None:
    trackers: dict[Project, _Buffers] = {}

    async def keep(project: Project) -> None:
        buffers = trackers[project] = _Buffers(project)
        try:
            while True:
                buffers.review()
                await anyio.sleep(_POLL_SECONDS)
        finally:
            del trackers[project]
            buffers.announce(frozenset())

    def edited(project: Project, path: str) -> None:
        if buffers := trackers.get(project):
            buffers.edited(path)

    server.services.append(keep)
    server.buffer_listeners.append(edited)


class _Buffers:
    """Tracks edited buffers. One that merely lags behind its file does not count."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._saved: dict[str, str] = {}  # Each buffer's text when it last agreed with its file.
        self._announced: frozenset[str] = frozenset()

    def edited(self, path: str) -> None:
        """Publishes on the first edit or the undo of the last, and otherwise does nothing."""
        buffer, unsaved = self._project.buffers.get(path), self._project.unsaved
        if not buffer or path not in unsaved or buffer.source.text == self._saved.get(path):
            self.review()

    def review(self) -> None:
        project = self._project
        self._saved = {path: text for path, text in self._saved.items() if path in project.buffers}
        project.unsaved = frozenset(filter(self._has_edits, project.buffers))
        self.announce(project.unsaved)

    def announce(self, paths: frozenset[str]) -> None:
        if paths != self._announced:
            # Until the workspace has had a daemon there is no folder, and it is tried again.
            with contextlib.suppress(NoRepositoryError, OSError):
                announce(Places.around(self._project.root), paths)
                self._announced = paths

    def _has_edits(self, path: str) -> bool:
        text = self._project.buffers[path].source.text
        if text == self._saved.get(path):
            return False
        if text.rstrip("\n") != self._on_disk(path).rstrip("\n"):  # Vim adds a last line feed.
            return True
        self._saved[path] = text
        return False

    def _on_disk(self, path: str) -> str:
        """Not through the project, which reads a very large file as empty."""
        try:
            source = Source.of(path, (self._project.root / path).read_bytes())
        except OSError:
            return ""
        return source.text if source else ""
