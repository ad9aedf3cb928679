"""What a change adds to the content of its files. None of it depends on the tip."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeAlias

from anyio import to_thread

from coase.design.markers import Marker, markers_in, may_hold_markers
from coase.records.files import File
from coase.syntax.errors import syntax_errors
from coase.trunk.draft import Draft
from coase.trunk.renames import renamed_to
from coase.trunk.scan import Scan, conflict_markers
from coase.trunk.scanners import Scanners

Markers: TypeAlias = Mapping[str, Sequence[Marker]]

MAX_FILE_BYTES = 10 * 1024 * 1024
_MOST_ISSUES = 5


class Reading:
    """A draft's edited files, less the faults that they had before.

    A fault is looked for in the new content first, so a sound change never reads the old.
    """

    def __init__(self, draft: Draft, scans: Mapping[str, Scan | None]) -> None:
        self._draft = draft
        self.faults: list[str] = []
        self.markers: dict[str, Sequence[Marker]] = {}
        """For each text file that the change writes."""
        for path, file in draft.edits.items():
            if file:
                self.faults += self._read(path, file, scans.get(path))

    @classmethod
    async def of(cls, draft: Draft, scanners: Scanners) -> Self:
        written = {path: file for path, file in draft.edits.items() if file}
        small = {path: file for path, file in written.items() if not _is_oversize(file.content)}
        scans = await scanners.scan(small)
        if all((scan := scans.get(path)) and scan.is_clean for path in written):
            return cls(draft, scans)
        return await to_thread.run_sync(cls, draft, scans)

    async def markers_after(self, merged: Draft, scanners: Scanners) -> Markers:
        """The markers of the files as they will land, which spares the index a parse."""
        if not (altered := merged.altered_from(self._draft)):
            return self.markers
        known = {path: found for path, found in self.markers.items() if path not in altered}
        marked = {path: file for path, file in altered.items() if file and _is_marked(file)}
        scans = await scanners.scan(marked)
        return known | {path: scan.markers or () for path, scan in scans.items() if scan}

    def old_markers(self) -> Iterator[Marker]:
        for path, content in self._old_contents():
            yield from markers_in(path, content)

    def _read(self, path: str, file: File, scan: Scan | None) -> list[str]:
        if _is_oversize(file.content):
            return list(self._oversize(path, file))
        if scan is None:
            return [
                f"{path}: the parser crashed or hung on this file, so it could not be checked. "
                "Look for a syntax error or very deep nesting, or split the file."
            ]
        # A syntax error quotes its line, so it is not reported while the file holds a secret.
        if leaks := list(self._leaks(path, file, scan)):
            return leaks
        if scan.markers is not None:
            self.markers[path] = scan.markers
        return list(self._conflicts(path, file, scan)) or list(self._syntax(path, file, scan))

    def _oversize(self, path: str, file: File) -> Iterator[str]:
        if not _is_oversize(self._before(path, file)):
            yield (
                f"{path}: {len(file.content):,} bytes is over the limit of {MAX_FILE_BYTES:,}. "
                "If a command made it, delete it and list it in .gitignore."
            )

    def _leaks(self, path: str, file: File, scan: Scan) -> Iterator[str]:
        for kind, value in scan.secrets:
            if not any(value in content for _, content in self._old_contents()):
                yield (
                    f"{path}:{_line(file, file.content.index(value))}: this looks like {kind}. "
                    "Remove it and read it from the environment. A test can use a value with "
                    "EXAMPLE in it."
                )

    def _conflicts(self, path: str, file: File, scan: Scan) -> Iterator[str]:
        found = scan.conflicts
        if found and len(found) > len(conflict_markers(self._before(path, file))):
            yield (
                f"{path}:{_line(file, found[0])}: this is a conflict marker. Keep the right lines "
                "and remove the markers. If one is meant as text, indent it."
            )

    def _syntax(self, path: str, file: File, scan: Scan) -> Iterator[str]:
        if not (issues := scan.issues):
            return
        old = self._before(path, file)
        # Errors are counted, since an edit can change how a parser describes one that was there.
        known = Counter(issue.message for issue in syntax_errors(path, old)) if old else Counter()
        if len(issues) > known.total():
            added = [issue for issue in issues if issue.message not in known] or issues
            for each in added[:_MOST_ISSUES]:
                yield f"{path}:{each.line}:{each.column}: syntax error: {each.message}. Correct it."

    def _before(self, path: str, file: File) -> bytes:
        """What the file was, under this name or under one that the change deletes."""
        base = self._draft.base
        if old := base.file(path):
            return old.content
        gone = [each for each, new in self._draft.edits.items() if new is None]
        deleted = {each: old for each in gone if (old := base.file(each))}
        origin = renamed_to(path, file, deleted)
        return deleted[origin].content if origin else b""

    def _old_contents(self) -> Iterator[tuple[str, bytes]]:
        for path in self._draft.edits:
            if old := self._draft.base.file(path):
                yield path, old.content


def _is_oversize(content: bytes) -> bool:
    return len(content) > MAX_FILE_BYTES


def _is_marked(file: File) -> bool:
    return not _is_oversize(file.content) and may_hold_markers(file.content)


def _line(file: File, offset: int) -> int:
    return file.content.count(b"\n", 0, offset) + 1
