"""An editor's queries that lead from a spec to its code and back. See `enquiries`."""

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

# Queries. A section's id is the one that it has when its document is read alone.


class AskCoverage(wire.Message):
    paths: tuple[str, ...]


class AskOutlook(wire.Message):
    """Asks which sections `--changed` would build."""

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
    """A section's text as one run had it, and the section's state after that run."""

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
    """The titles of the sections to rebuild, or the reason that there are none."""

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
    """One row in a list of results, with the place that it links to."""

    label: str
    note: str = ""
    detail: str = ""
    to: ToLine | ToSection | ToDecision | ToPage


class Leads(wire.Message):
    title: str  # If there are no leads, it says why.
    leads: tuple[Lead, ...] = ()
