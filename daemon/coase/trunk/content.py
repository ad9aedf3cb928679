"""Finds the problems that a change adds to its files' content. None depends on the tip."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeAlias

from anyio import to_thread

from coase.design.markers import Marker, may_hold_markers
from coase.records.files import File
from coase.trunk.draft import Draft
from coase.trunk.parsing import markers_in, syntax_errors
from coase.trunk.renames import find_rename
from coase.trunk.scan import Scan, conflict_markers
from coase.trunk.scan_pool import ScanPool
from coase.trunk.secrets import SecretFinder

MarkersByPath: TypeAlias = Mapping[str, Sequence[Marker]]

MAX_FILE_BYTES = 10 * 1024 * 1024
_MAX_SYNTAX_ISSUES = 5


class ContentReport:
    """The problems and markers in a draft's edited files, without problems that they already had.

    The new content is checked first, so the old content is read only if there is a problem.
    """

    def __init__(
        self, draft: Draft, scans: Mapping[str, Scan | None], secrets: SecretFinder
    ) -> None:
        self._draft = draft
        self._secrets = secrets
        self.problems: list[str] = []
        self.complaints: list[str] = []
        """What a parser objects to. It may be wrong, so the author can overrule it."""
        self.markers: dict[str, Sequence[Marker]] = {}
        """The markers in each text file that the change writes."""
        for path, file in draft.edits.items():
            if file:
                self.problems += self._check_file(path, file, scans.get(path))

    @classmethod
    async def of(cls, draft: Draft, scan_pool: ScanPool, secrets: SecretFinder) -> Self:
        written = {path: file for path, file in draft.edits.items() if file}
        small = {path: file for path, file in written.items() if not _is_oversize(file.content)}
        scans = await scan_pool.scan(small)
        if all((scan := scans.get(path)) and scan.is_clean for path in written):
            return cls(draft, scans, secrets)
        return await to_thread.run_sync(cls, draft, scans, secrets)

    async def markers_after(self, merged: Draft, scan_pool: ScanPool) -> MarkersByPath:
        """The markers of the files as they will land, so that the index need not parse them."""
        if not (altered := merged.altered_from(self._draft)):
            return self.markers
        known = {path: found for path, found in self.markers.items() if path not in altered}
        marked = {path: file for path, file in altered.items() if file and _needs_marker_scan(file)}
        scans = await scan_pool.scan(marked)
        return known | {path: scan.markers or () for path, scan in scans.items() if scan}

    def old_markers(self) -> Iterator[Marker]:
        for path, content in self._old_contents():
            yield from markers_in(path, content)

    def _check_file(self, path: str, file: File, scan: Scan | None) -> list[str]:
        if _is_oversize(file.content):
            if _is_oversize(self._old_content(path, file)):
                return []
            return [
                f"{path}: {len(file.content):,} bytes is over the limit of {MAX_FILE_BYTES:,}. "
                "If a command made it, delete it and list it in .gitignore."
            ]
        if scan is None and may_hold_markers(file.content):
            return [
                f"{path}: the parser crashed or hung on this file, so its markers cannot be read. "
                "Look for a syntax error or very deep nesting, or move the markers to another file."
            ]
        if scan is None:
            self.complaints.append(
                f"{path}: the parser crashed or hung on this file, so it could not be checked. "
                "Look for a syntax error or very deep nesting."
            )
            scan = Scan(list(self._secrets.find(file.content)), (), conflict_markers(file.content))
        # A syntax error quotes its line, so it is not reported while the file holds a secret.
        if leaks := list(self._secret_problems(path, file, scan)):
            return leaks
        if scan.markers is not None:
            self.markers[path] = scan.markers
        found = scan.conflicts
        if found and len(found) > len(conflict_markers(self._old_content(path, file))):
            return [
                f"{path}:{_line(file, found[0])}: this is a conflict marker. Keep the right lines "
                "and remove the markers. If one is meant as text, indent it."
            ]
        if scan.issues:
            self.complaints += self._syntax_complaints(path, file, scan)
        return []

    def _secret_problems(self, path: str, file: File, scan: Scan) -> Iterator[str]:
        for kind, value in scan.secrets:
            if not any(value in content for _, content in self._old_contents()):
                yield (
                    f"{path}:{_line(file, file.content.index(value))}: this looks like {kind}. "
                    "Remove it and read it from the environment. A test can use a value with "
                    "EXAMPLE in it."
                )

    def _syntax_complaints(self, path: str, file: File, scan: Scan) -> Iterator[str]:
        old = self._old_content(path, file)
        # Errors are counted, since an edit can change how a parser describes one that was there.
        known = Counter(issue.message for issue in syntax_errors(path, old)) if old else Counter()
        if len(scan.issues) > known.total():
            added = [issue for issue in scan.issues if issue.message not in known] or scan.issues
            for each in added[:_MAX_SYNTAX_ISSUES]:
                yield f"{path}:{each.line}:{each.column}: syntax error: {each.message}."

    def _old_content(self, path: str, file: File) -> bytes:
        """The file's content in the base, under this path or the one that it was renamed from."""
        base = self._draft.base
        if old := base.file(path):
            return old.content
        deleted_paths = [each for each, new in self._draft.edits.items() if new is None]
        deleted = {each: old for each in deleted_paths if (old := base.file(each))}
        origin = find_rename(path, file, deleted)
        return deleted[origin].content if origin else b""

    def _old_contents(self) -> Iterator[tuple[str, bytes]]:
        for path in self._draft.edits:
            if old := self._draft.base.file(path):
                yield path, old.content


def _is_oversize(content: bytes) -> bool:
    return len(content) > MAX_FILE_BYTES


def _needs_marker_scan(file: File) -> bool:
    return not _is_oversize(file.content) and may_hold_markers(file.content)


def _line(file: File, offset: int) -> int:
    return file.content.count(b"\n", 0, offset) + 1
