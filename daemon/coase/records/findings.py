"""The findings that the design checker reports."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFORMATION = "information"


class Code(StrEnum):
    UNKNOWN_DECISION = "unknown-decision"
    STALE_REFERENCE = "stale-reference"
    SUPERSEDED_DECISION = "superseded-decision"
    CONFLICTING_DECISIONS = "conflicting-decisions"
    INVALID_DECISION = "invalid-decision"
    MALFORMED_MARKER = "malformed-marker"
    BREAKING_CHANGE = "breaking-change"
    MEGAFILE = "megafile"
    MEGAFILE_FLAGGED = "megafile-flagged"


OUT_OF_DATE = (Code.STALE_REFERENCE, Code.SUPERSEDED_DECISION)


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    """A problem or a notice at one place. Lines and columns count from 1, columns in characters."""

    path: str
    line: int
    column: int
    code: Code
    severity: Severity
    message: str
    length: int = 0
    """How many characters it covers. 0 is the whole line."""
    subject: str = ""
    """The id of the decision or breakage that it is about."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.severity}[{self.code}] {self.message}"
