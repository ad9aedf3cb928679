"""What one file holds that the gate may object to. This is the slow part of a landing."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from coase.design.markers import Marker, marker_offsets, markers_of, may_hold_markers
from coase.records.files import EXECUTABLE, REGULAR, File
from coase.syntax.errors import SyntaxIssue, syntax_errors_of
from coase.syntax.source import Source
from coase.trunk.secrets import Secrets
from coase.trunk.statements import SoundStatements, excerpt

_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


class Scan(NamedTuple):
    """All that is in the file, whether or not the change put it there."""

    secrets: Sequence[tuple[str, bytes]]
    markers: Sequence[Marker] | None = None
    """None unless the file is text."""
    conflicts: Sequence[int] = ()
    issues: Sequence[SyntaxIssue] = ()

    @property
    def is_clean(self) -> bool:
        return not (self.secrets or self.conflicts or self.issues)


class Scanner:
    """What it remembers of earlier versions makes a scan quicker, and never changes the result."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._statements = SoundStatements()

    def scan(self, path: str, file: File) -> Scan:
        secrets = list(self._secrets.find(file.content))
        source = Source.of(path, file.content) if file.mode in (REGULAR, EXECUTABLE) else None
        if source is None:
            return Scan(secrets)
        sound = self._statements.vouch_for(source)
        issues = [] if sound else syntax_errors_of(source)
        markers = _markers(source, sound) if may_hold_markers(file.content) else []
        return Scan(secrets, markers, conflict_markers(file.content), issues)


def conflict_markers(content: bytes) -> list[int]:
    """The offset of each."""
    if b"<<<<<<<" in content or b">>>>>>>" in content:
        return [found.start() for found in _CONFLICT_MARKER.finditer(content)]
    return []


def _markers(source: Source, sound: list[str] | None) -> list[Marker]:
    if sound and not source.is_parsed:
        source = excerpt(source, sound, marker_offsets(source.text))
    return markers_of(source)
