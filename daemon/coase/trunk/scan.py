"""Scans one file for secrets, conflict markers, syntax errors and markers.

This is the slow part of a landing.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from coase.design.markers import Marker, marker_offsets, markers_of, may_hold_markers
from coase.records.files import EXECUTABLE, REGULAR, File
from coase.syntax.errors import SyntaxIssue, syntax_errors_of
from coase.syntax.source import Source
from coase.trunk.secrets import SecretFinder
from coase.trunk.statements import StatementCache, excerpt

_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_SHARED_CACHE = StatementCache()


class Scan(NamedTuple):
    """Everything found in a file, whether or not the change added it."""

    secrets: Sequence[tuple[str, bytes]]
    markers: Sequence[Marker] | None = None
    """None unless the file is text."""
    conflicts: Sequence[int] = ()
    issues: Sequence[SyntaxIssue] = ()

    @property
    def is_clean(self) -> bool:
        return not (self.secrets or self.conflicts or self.issues)


class Scanner:
    """Scans files. Its cache of earlier versions makes scans faster, and never changes a result."""

    def __init__(self, secrets: SecretFinder, statements: StatementCache | None = None) -> None:
        self._secrets = secrets
        self._statements = statements or StatementCache()

    def scan(self, path: str, file: File) -> Scan:
        secrets = list(self._secrets.find(file.content))
        source = Source.of(path, file.content) if file.mode in (REGULAR, EXECUTABLE) else None
        if source is None:
            return Scan(secrets)
        valid = self._statements.split_if_valid(source)
        issues = [] if valid else syntax_errors_of(source)
        markers = []
        if may_hold_markers(file.content):
            if valid and not source.is_parsed:
                source = excerpt(source, valid, marker_offsets(source.text))
            markers = markers_of(source)
        return Scan(secrets, markers, conflict_markers(file.content), issues)


def scan_file(path: str, content: bytes, mode: int, secrets: SecretFinder) -> Scan:
    """Scan one file, with a cache that lasts as long as the process."""
    return Scanner(secrets, _SHARED_CACHE).scan(path, File(content, mode))


def conflict_markers(content: bytes) -> list[int]:
    """The offset of each conflict marker."""
    if b"<<<<<<<" in content or b">>>>>>>" in content:
        return [found.start() for found in _CONFLICT_MARKER.finditer(content)]
    return []
