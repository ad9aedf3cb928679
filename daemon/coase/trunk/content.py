"""What a change adds to the content of its files. None of it depends on the tip."""

import re
from collections import Counter
from collections.abc import Iterator

from coase.design.markers import Marker, markers_in, markers_of, may_hold_markers
from coase.records.files import EXECUTABLE, REGULAR, File
from coase.syntax.errors import syntax_errors, syntax_errors_of
from coase.syntax.source import Source
from coase.trunk.draft import Draft
from coase.trunk.renames import renamed_to
from coase.trunk.secrets import Secrets
from coase.trunk.statements import SoundStatements

MAX_FILE_BYTES = 10 * 1024 * 1024
_MOST_ISSUES = 5
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


class Reading:
    """A draft's edited files, each parsed once. Making one is slow, and safe in any thread.

    A fault is looked for in the new content first, so a sound change never reads the old.
    """

    def __init__(self, draft: Draft, secrets: Secrets, statements: SoundStatements) -> None:
        self._draft = draft
        self._secrets = secrets
        self._statements = statements
        self.faults: list[str] = []
        self.markers: dict[str, list[Marker]] = {}
        """For each text file that the change writes."""
        self.sources: dict[str, Source] = {}
        """The parses of the files with markers, which the index will want too."""
        for path, file in draft.edits.items():
            if file:
                self.faults += self._read(path, file)

    def old_markers(self) -> Iterator[Marker]:
        for path, content in self._old_contents():
            yield from markers_in(path, content)

    def _read(self, path: str, file: File) -> list[str]:
        if len(file.content) > MAX_FILE_BYTES:
            return list(self._oversize(path, file))
        # A syntax error quotes its line, so it is not reported while the file holds a secret.
        if leaks := list(self._leaks(path, file)):
            return leaks
        source = Source.of(path, file.content) if file.mode in (REGULAR, EXECUTABLE) else None
        if source is None:
            return []
        self.markers[path] = markers_of(source) if may_hold_markers(file.content) else []
        if self.markers[path]:
            self.sources[path] = source
        return list(self._conflict_markers(path, file)) or list(self._syntax(source, file))

    def _oversize(self, path: str, file: File) -> Iterator[str]:
        if len(self._before(path, file)) <= MAX_FILE_BYTES:
            yield (
                f"{path}: {len(file.content):,} bytes is over the limit of {MAX_FILE_BYTES:,}. "
                "If a command made it, delete it and list it in .gitignore."
            )

    def _leaks(self, path: str, file: File) -> Iterator[str]:
        for kind, value in self._secrets.find(file.content):
            if not any(value in content for _, content in self._old_contents()):
                yield (
                    f"{path}:{_line(file, file.content.index(value))}: this looks like {kind}. "
                    "Remove it and read it from the environment. A test can use a value with "
                    "EXAMPLE in it."
                )

    def _conflict_markers(self, path: str, file: File) -> Iterator[str]:
        if b"<<<<<<<" in file.content or b">>>>>>>" in file.content:
            found = list(_CONFLICT_MARKER.finditer(file.content))
            if len(found) > len(_CONFLICT_MARKER.findall(self._before(path, file))):
                yield (
                    f"{path}:{_line(file, found[0].start())}: this is a conflict marker. Keep the "
                    "right lines and remove the markers. If one is meant as text, indent it."
                )

    def _syntax(self, source: Source, file: File) -> Iterator[str]:
        # A file with markers has been parsed whole already.
        if source.path not in self.sources and self._statements.vouch_for(source):
            return
        if not (issues := syntax_errors_of(source)):
            return
        path, old = source.path, self._before(source.path, file)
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


def _line(file: File, offset: int) -> int:
    return file.content.count(b"\n", 0, offset) + 1
