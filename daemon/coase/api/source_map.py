"""What an editor asks about the way from a spec to its code and back. A clerk answers each."""

from typing import Literal, TypeAlias

from coase.api import wire
from coase.records.record import Record
from coase.records.runs import Document

Standing: TypeAlias = Literal[
    "planning",
    "planned",
    "building",
    "unfinished",
    "needs_review",
    "landed",
    "failed",
    "verified",
    "unapplied",
    "set_aside",
    "uncovered",
]

# Enquiries. A section's id is the one that it has when its document is read alone.


class AskCoverage(wire.Message):
    paths: tuple[str, ...]


class AskOutlook(wire.Message):
    """What `--changed` would do."""

    documents: tuple[Document, ...]


class AskTasks(wire.Message):
    path: str
    section: str


class AskCode(wire.Message):
    path: str
    section: str
    unsaved: dict[str, str]  # Texts by path.


class AskWhy(wire.Message):
    path: str
    line: int  # From 1.
    unsaved: str | None


# Answers.


class Version(Record):
    """A section's text as a run had it, and what has come of the section up to that run."""

    title: str
    body: str
    run: str
    standing: Standing
    reason: str
    tasks: int
    files: int


class SpecCoverage(Record):
    """One document's sections, by id."""

    built: dict[str, Version]  # As the workspace has them.
    attempted: dict[str, Version]  # Since then, by a run that is not verified or not applied.
    known: tuple[str, ...]  # All that its latest run saw, selected or not.


class Coverage(wire.Message):
    specs: dict[str, SpecCoverage]  # By path, of those that a run has had.


class Outlook(wire.Message):
    """Titles, or why there is nothing to do."""

    changed: tuple[str, ...] = ()
    unbuilt: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    needless: str | None = None


class ToLine(Record):
    path: str
    line: int  # From 1.


class ToSection(Record):
    path: str
    section: str
    text: str  # As it was built, for when the file no longer has it.


class ToDecision(Record):
    decision: str
    cited_in: str


class ToPage(Record):
    run: str
    task: str
    page: Literal["transcript", "receipt"]


class Lead(Record):
    """A fact, and where to read more."""

    label: str
    note: str = ""
    detail: str = ""
    to: ToLine | ToSection | ToDecision | ToPage


class Leads(wire.Message):
    title: str  # If there are no leads, it says why.
    leads: tuple[Lead, ...] = ()
