"""Finds the uses of the definition below a breakage marker, by name."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

from anyio import to_thread
from lsprotocol import types as lsp

from coase.design.markers import Breaking
from coase.syntax.languages import language_for
from coase.syntax.outline import Definition, definitions, uses
from coase.syntax.source import Source
from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import Server

_MAX_USES = 100
_MAX_ANNOTATION_LINES = 10  # Between a marker and its definition.
_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java"}


@dataclass(slots=True)
class _Search:
    name: str
    family: str | None
    files: dict[str, list[lsp.Location]] = field(default_factory=dict)
    marker_paths: set[str] = field(default_factory=set)


class UseFinder:
    """Searches other files in the background, then publishes the marker's file again."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._searches: dict[tuple[Project, str, str | None], _Search] = {}

    def related(
        self, project: Project, document: EditorDocument, marker: Breaking
    ) -> list[lsp.DiagnosticRelatedInformation]:
        definition = _definition_below(document.source, marker)
        if definition is None:
            return []
        search = self._search(project, definition.name.rpartition("::")[2], document.path)
        live = project.buffers | {document.path: document}
        files = search.files | {path: _uses_in(each, search) for path, each in live.items()}
        # In its own file the first mention inside the definition is the definition's name.
        inside = (u for u in files[document.path] if u.range.start.line + 1 >= definition.line)
        own_name = next(inside, None)
        found = (use for path in sorted(files) for use in files[path] if use is not own_name)
        message = f"`{definition.name}` is used here."
        return [lsp.DiagnosticRelatedInformation(use, message) for use in islice(found, _MAX_USES)]

    async def on_disk_change(self, project: Project, changed: Collection[str] | None) -> None:
        for key, search in list(self._searches.items()):
            if key[0] is not project:
                continue
            if any(_has_breakage(project, path) for path in search.marker_paths):
                await self._run(project, search, changed)
            else:
                del self._searches[key]

    def _search(self, project: Project, name: str, marker_path: str) -> _Search:
        key = (project, name, _family_of(marker_path))
        if key not in self._searches:
            search = self._searches[key] = _Search(name, key[2])
            self._server.spawn(self._run, project, search, None)
        self._searches[key].marker_paths.add(marker_path)
        return self._searches[key]

    async def _run(
        self, project: Project, search: _Search, changed: Collection[str] | None
    ) -> None:
        folders = tuple(f"{at}/" for at in changed or ())
        files = {
            path: found
            for path, found in search.files.items()
            if changed is not None and path not in changed and not path.startswith(folders)
        }
        paths = (path for at in changed or [""] for path in project.disk.paths(at))
        files |= await to_thread.run_sync(_scan, project, search, paths)
        if files != search.files:
            search.files = files
            self._server.publish(project, search.marker_paths)


def _scan(project: Project, search: _Search, paths: Iterable[str]) -> dict[str, list[lsp.Location]]:
    files: dict[str, list[lsp.Location]] = {}
    for path in paths:
        if _family_of(path) != search.family or project.index.is_skipped(path):
            continue
        content = (project.disk.read(path) or b"").replace(b"\0", b"")  # As in UTF-16.
        if search.name.encode() in content and (found := _uses_in(project.saved(path), search)):
            files[path] = found
            if sum(map(len, files.values())) > _MAX_USES:
                break
    return files


def _uses_in(document: EditorDocument, search: _Search) -> list[lsp.Location]:
    if _family_of(document.path) != search.family:
        return []
    places = islice(uses(document.source, search.name), _MAX_USES)
    return [lsp.Location(document.uri, document.span(*place, len(search.name))) for place in places]


def _definition_below(source: Source, marker: Breaking) -> Definition | None:
    found = definitions(source)
    if marker.in_docstring:
        around = [each for each in found if each.line <= marker.line <= each.end_line]
        return around[-1] if around else None
    reach = range(marker.line, marker.end.row + 2 + _MAX_ANNOTATION_LINES)
    return next((each for each in found if each.line in reach), None)


def _has_breakage(project: Project, path: str) -> bool:
    return any(isinstance(marker, Breaking) for marker in project.index.markers(path))


def _family_of(path: str) -> str | None:
    language = language_for(path)
    return _FAMILIES.get(language.name, language.name) if language else None
