"""The checker's in-memory index of a workspace. Callers supply the files; it reads none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from coase.design import adr, rules
from coase.design.catalog import Catalog
from coase.design.decisions import Decision, DecisionFile, read_decision
from coase.design.markers import Citation, Marker, markers_of, may_hold_markers
from coase.records.findings import Finding
from coase.records.paths import matches
from coase.records.text import decode
from coase.syntax.source import Source
from coase.syntax.styles import MARKDOWN, style_for
from coase.workspace.exclusions import (
    MAX_FILE_BYTES,
    has_generated_header,
    is_vendored_or_generated,
)
from coase.workspace.roots import CheckOptions


@dataclass(frozen=True, slots=True)
class _FileEntry:
    """The indexed facts about one file. A short file without markers has no entry."""

    markers: Sequence[Marker]
    excess_lines: int
    """The file's line count if that is over the limit, or else 0."""


# @design(one-checker v1)
class CheckIndex:
    """Indexes decisions and markers. Files may come in any order; findings are made on demand."""

    def __init__(self, settings: CheckOptions) -> None:
        self.settings = settings
        names = [name for name in settings.decisions.split("/") if name not in ("", ".")]
        self._folder = "".join(f"{name}/" for name in names)
        self._entries: dict[str, _FileEntry] = {}
        self._decisions: dict[str, DecisionFile] = {}
        self._catalog: Catalog | None = None
        self._configured_folders: dict[str, Iterable[str]] = {}
        self._numbered: dict[str, bytes] = {}  # Kept in case their folder is configured later.

    def update(
        self, path: str, content: bytes | Source | None, markers: Sequence[Marker] | None = None
    ) -> None:
        """Sets a file's content, or removes the file for None.

        Pass a `Source` to reuse its parse, or the file's `markers` to avoid parsing.
        """
        if path.endswith((".md", ".MD")):
            self._update_decision(path, None if content is None else _bytes_of(content))
        elif path.endswith(adr.FOLDER_SETTINGS):
            self._update_configured_folders(path, None if content is None else _bytes_of(content))
        if entry := self._entry_of(path, content, markers):
            self._entries[path] = entry
        else:
            self._entries.pop(path, None)

    @property
    def catalog(self) -> Catalog:
        """The catalog of decisions. It is the same object until a decision changes."""
        if self._catalog is None:
            self._catalog = Catalog(self._decisions.values(), self._project_of)
        return self._catalog

    @property
    def decisions(self) -> Mapping[str, Decision]:
        """All decisions by id, whatever their status."""
        return self.catalog.decisions

    @property
    def paths(self) -> set[str]:
        """The files that the index holds anything about."""
        return {*self._entries, *self._decisions, *self._numbered, *self._configured_folders}

    def is_decision(self, path: str) -> bool:
        """Whether a file at this path is, or would be, read as a decision."""
        return adr.may_be_record(path) and self._project_of(path) is not None

    def is_skipped(self, path: str) -> bool:
        return matches(path, self.settings.exclude) or is_vendored_or_generated(path)

    def markers(self, path: str) -> Sequence[Marker]:
        return entry.markers if (entry := self._entries.get(path)) else ()

    def findings(self, path: str | None = None) -> list[Finding]:
        """Returns the findings in one file or in all, ordered by position."""
        paths = sorted(self._entries.keys() | self._decisions.keys()) if path is None else [path]
        return [finding for each in paths for finding in self._findings(each)]

    def citing(self, decision_id: str) -> dict[str, list[Citation]]:
        """Returns the citations of a decision by path, whether they use its id or its number."""
        found: dict[str, list[Citation]] = {}
        for path in sorted(self._entries):
            for marker in self._entries[path].markers:
                if isinstance(marker, Citation):
                    decision = self.catalog.resolve(marker.id, path)
                    if (decision.id if decision else marker.id) == decision_id:
                        found.setdefault(path, []).append(marker)
        return found

    def _findings(self, path: str) -> list[Finding]:
        entry, catalog = self._entries.get(path), self.catalog
        found: list[Finding] = []
        if file := catalog.files.get(path):
            found += rules.decision_findings(file, catalog)
        if entry:
            found += filter(None, (rules.marker_finding(path, m, catalog) for m in entry.markers))
        if entry and entry.excess_lines:
            limit = self.settings.megafile_lines
            found.append(rules.megafile_finding(path, entry.excess_lines, limit))
        return sorted(found)

    def _is_worth_reading(self, content: bytes, markers: Sequence[Marker] | None) -> bool:
        if len(content) > MAX_FILE_BYTES:
            return False
        marked = may_hold_markers(content) if markers is None else bool(markers)
        return marked or content.count(b"\n") >= self.settings.megafile_lines

    def _entry_of(
        self, path: str, source: bytes | Source | None, markers: Sequence[Marker] | None
    ) -> _FileEntry | None:
        if isinstance(source, bytes):
            source = Source.of(path, source) if self._is_worth_reading(source, markers) else None
        if source is None or len(source.text) > MAX_FILE_BYTES:
            return None
        if self.is_skipped(path) or adr.is_template(path) or has_generated_header(source.text):
            return None
        lines = source.text.count("\n") + (not source.text.endswith("\n"))
        # Only code is asked to be short: data and prose are as long as they need to be.
        is_code = style_for(source.path, source.language) not in (None, MARKDOWN)
        excess = lines if is_code and lines > self.settings.megafile_lines else 0
        markers = markers_of(source) if markers is None else markers
        return _FileEntry(markers, excess) if markers or excess else None

    def _update_decision(self, path: str, content: bytes | None) -> None:
        self._numbered.pop(path, None)
        if self._decisions.pop(path, None):
            self._catalog = None
        if content is None or len(content) > MAX_FILE_BYTES:
            return
        if adr.number_of(adr.id_of(path)) is not None:
            self._numbered[path] = content
        if self.is_decision(path):
            self._decisions[path] = read_decision(path, content)
            self._catalog = None

    def _update_configured_folders(self, path: str, content: bytes | None) -> None:
        self._configured_folders.pop(path, None)
        if decoded := content and decode(content):
            self._configured_folders[path] = adr.configured_folders(path, decoded.text)
        for numbered, kept in list(self._numbered.items()):
            self._update_decision(numbered, kept)

    def _project_of(self, path: str) -> str | None:
        """Returns the folder of the project that would own a decision at this path, if any."""
        if path.startswith(self._folder):
            return ""
        if self.is_skipped(path):
            return None
        project = adr.project_of_standard_folder(path)
        if project is None and adr.number_of(adr.id_of(path)) is not None:
            for settings, folders in self._configured_folders.items():
                if path.startswith(tuple(folders)):
                    return settings.removesuffix(settings.rpartition("/")[2])
        return project


def _bytes_of(content: bytes | Source) -> bytes:
    return content if isinstance(content, bytes) else content.text.encode(errors="replace")
