"""The state of each heading in the open specs, as lenses, code actions and a hover."""

from collections.abc import Iterator, Mapping
from weakref import WeakKeyDictionary

import anyio
from anyio import to_thread
from lsprotocol import types as lsp

from coase.api.source_map import SpecCoverage
from coase.records.text import count, first_few, one_line
from coase.syntax.source import Source
from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.swarm.headings import Heading, HeadingState, HeadingStates, compare_headings
from coase_lsp.swarm.targets import command
from coase_lsp.swarm.ui import escape_markdown

_WORDS: dict[HeadingState, str] = {
    "planning": "Being planned",
    "planned": "Planned",
    "building": "Being built",
    "unfinished": "Unfinished",
    "needs_review": "Needs your review",
    "landed": "Built, not yet verified",
    "failed": "Failed",
    "verified": "Verified",
    "unapplied": "Verified, not applied",
    "set_aside": "Set aside",
    "uncovered": "Not covered",
    "changed": "Changed since the run",
    "added": "Added since the run",
}
_LENS_CHARACTERS = 60
_REBUILD = "Rebuild what changed"


class HeadingAnnotations:
    def __init__(self, project: Project) -> None:
        self._can_rebuild = True
        self._project = project
        self._specs: Mapping[str, SpecCoverage] = {}
        self._states: WeakKeyDictionary[Source, HeadingStates] = WeakKeyDictionary()
        self._lock = anyio.Lock()

    def update(self, specs: Mapping[str, SpecCoverage], *, can_rebuild: bool) -> None:
        self._can_rebuild = can_rebuild
        if specs != self._specs:
            self._specs, self._states = specs, WeakKeyDictionary()

    async def prepare(self, path: str) -> None:
        """Computes the headings' states on demand, in a thread, so that typing is not delayed."""
        if path not in self._specs:
            return
        async with self._lock:
            while (buffer := self._project.buffers.get(path)) and path in self._specs:
                known, source = self._states, buffer.source
                if source in known:
                    return
                known[source] = await to_thread.run_sync(
                    compare_headings, source, self._specs[path]
                )

    def lenses(self, document: EditorDocument) -> Iterator[lsp.CodeLens]:
        if not (states := self._states.get(document.source)):
            return
        for each in states.headings:
            for button in self._buttons(document, each):
                yield lsp.CodeLens(document.span(each.row), button)
        if states.removed and self._can_rebuild:
            title = one_line(f"Rebuild without {first_few(states.removed, 3)}", _LENS_CHARACTERS)
            yield lsp.CodeLens(document.span(0), _rebuild(title, document))

    def actions(self, document: EditorDocument, at: lsp.Range) -> Iterator[lsp.CodeAction]:
        """For editors without lenses."""
        if not (heading := self._heading_at(document, at.start.line)):
            return
        version, subject = heading.version, {"section": heading.id}
        buttons = []
        if version and version.tasks:
            buttons.append(command("Show its tasks", "coase.showTasks", document.uri, **subject))
        if version and version.files:
            buttons.append(command("Go to its code", "coase.showCode", document.uri, **subject))
        if self._can_rebuild and (heading.to_rebuild or self._states[document.source].removed):
            buttons.append(_rebuild(_REBUILD, document))
        yield from (lsp.CodeAction(each.title, command=each) for each in buttons)

    def hover(self, document: EditorDocument, at: lsp.Position) -> Iterator[str]:
        if heading := self._heading_at(document, at.line):
            version = heading.version
            run = f" \N{MIDDLE DOT} run {escape_markdown(version.run)}" if version else ""
            yield f"**{_WORDS[heading.state]}**{run}\n\n{escape_markdown(_reason(heading))}".strip()

    def _heading_at(self, document: EditorDocument, row: int) -> Heading | None:
        states = self._states.get(document.source)
        return next((each for each in states.headings if each.row == row), None) if states else None

    def _buttons(self, document: EditorDocument, heading: Heading) -> Iterator[lsp.Command]:
        version, subject = heading.version, {"section": heading.id}
        title = _WORDS[heading.state]
        if reason := _reason(heading):
            title = one_line(f"{title}: {reason}", _LENS_CHARACTERS)
        elif version and version.tasks and heading.state not in ("changed", "planning"):
            title = f"{title}: {count(version.tasks, 'task')}"
        yield command(title, "coase.showTasks", document.uri, **subject)
        if heading.to_rebuild and self._can_rebuild:
            yield _rebuild(_REBUILD, document)
        if version and version.files:
            title = f"Code: {count(version.files, 'file')}"
            yield command(title, "coase.showCode", document.uri, **subject)


def _rebuild(title: str, document: EditorDocument) -> lsp.Command:
    return command(title, "coase.rebuild", document.uri, confirm=True)


def _reason(heading: Heading) -> str:
    return heading.version.reason if heading.version and heading.state != "changed" else ""
