"""Parses and renders the Markdown file that holds a decision."""

import difflib
import re
from dataclasses import dataclass
from enum import StrEnum

from coase.design import adr
from coase.design.front_matter import Problem, Value, render_value, split_front_matter
from coase.records.errors import did_you_mean
from coase.records.text import printable
from coase.syntax.source import Source

_TITLE = re.compile(r"^#(?:[ \t\xa0]+(.*))?$", re.MULTILINE)
_VERSION = re.compile(r"[vV]?0*([1-9][0-9]{0,8})")
_TOPIC_KEY = re.compile(r"^topic[ \t]*:", re.IGNORECASE | re.MULTILINE)


class DecisionStatus(StrEnum):
    PROPOSED = "proposed"
    ACCEPTED = "accepted"
    SUPERSEDED = "superseded"
    DEPRECATED = "deprecated"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Decision:
    id: str
    path: str
    title: str
    topic: str = ""
    """Empty in a record that another tool wrote."""
    status: DecisionStatus = DecisionStatus.ACCEPTED
    version: int = 1
    superseded_by: str | None = None
    scope: tuple[str, ...] = ()
    owner: str | None = None
    """None when a person wrote it."""
    text: str = ""
    """The body after the title."""


@dataclass(frozen=True, slots=True)
class DecisionFile:
    """A parsed decision file: the decision, the lines of its parts, and its problems."""

    decision: Decision
    lines: dict[str, int]
    """The line of each front-matter key, and of `title`."""
    problems: tuple[Problem, ...]
    native: bool
    """False for another tool's record, for which no problems are reported."""

    def line_of(self, key: str) -> int:
        return self.lines.get(key) or self.lines["title"]

    @property
    def superseded_by_line(self) -> int:
        return self.lines.get("superseded-by") or self.line_of("status")


def parse_decision(path: str, content: bytes) -> Decision:
    """Returns the decision in a file, with defaults for missing or invalid parts."""
    return read_decision(path, content).decision


def read_decision(path: str, content: bytes) -> DecisionFile:
    if source := Source.of(path, content):
        return _DecisionParser(source.text).read(path)
    id = adr.id_of(path)
    problem = Problem(1, "This file is not text. Save it as UTF-8.")
    return DecisionFile(Decision(id, path, id), {"title": 1}, (problem,), native=True)


def render_decision(decision: Decision) -> str:
    """Returns a decision's file text, with a one-line title and no control characters."""
    fields: dict[str, Value | None] = {
        "topic": decision.topic,
        "status": decision.status,
        "version": decision.version,
        "superseded-by": decision.superseded_by,
        "scope": decision.scope or None,
        "owner": decision.owner,
    }
    lines = [f"{key}: {render_value(value)}" for key, value in fields.items() if value is not None]
    title = " ".join(printable(decision.title).split()) or decision.id
    text = _trimmed(printable(decision.text))
    return "\n".join(["---", *lines, "---", f"# {title}", "", text]).rstrip() + "\n"


def _trimmed(text: str) -> str:
    """Strips blank lines at both ends. Keeps the first line's indent, which may mark code."""
    return re.sub(r"\A\s*\n", "", text).rstrip()


class _DecisionParser:
    """Parses each part of a decision, and collects the problems that it finds."""

    def __init__(self, text: str) -> None:
        front_matter, self._body = split_front_matter(text)
        self._body_line = text.count("\n", 0, len(text) - len(self._body)) + 1
        self._raw = front_matter.raw
        self._fields = front_matter.values
        self._lines = front_matter.lines | {"title": 1}
        self._problems = front_matter.problems

    def read(self, path: str) -> DecisionFile:
        id = adr.id_of(path)
        title, text = self._title_and_text()
        status, successor = self._status()
        decision = Decision(
            id=id,
            path=path,
            title=title or id,
            topic=self._scalar("topic"),
            status=status,
            version=self._version(),
            superseded_by=successor,
            scope=self._scope(),
            owner=self._scalar("owner") or None,
            text=text,
        )
        self._check_spelling()
        native = bool(_TOPIC_KEY.search(self._raw) or (self._raw and adr.number_of(id) is None))
        return DecisionFile(decision, self._lines, tuple(self._problems) if native else (), native)

    def _title_and_text(self) -> tuple[str, str]:
        heading = _TITLE.search(self._body)
        if heading is None:
            return self._scalar("title"), _trimmed(self._body)
        before, after = self._body[: heading.start()], self._body[heading.end() :]
        self._lines["title"] = self._body_line + before.count("\n")
        return (heading[1] or "").strip(), _trimmed(self._body if before.strip() else after)

    def _scalar(self, key: str) -> str:
        value = self._fields.get(key, "")
        if isinstance(value, str):
            return value
        self._report(key, f"`{key}` takes one value, not a list or a table.")
        return ""

    def _status(self) -> tuple[DecisionStatus, str | None]:
        stated = self._scalar("status") or self._status_in_body()
        named = self._scalar("superseded-by")
        successor = adr.id_of(named) if named else adr.successor_in(stated)
        word = re.sub(r"^[\W_]+|[\W_].*", "", stated, flags=re.DOTALL).lower()
        if adr.successor_in(stated) or word == "superceded" or (successor and not word):
            word = DecisionStatus.SUPERSEDED
        if word and word not in tuple(DecisionStatus):
            advice = did_you_mean(word, DecisionStatus) or " Use proposed, accepted or superseded."
            self._report("status", f"`{stated}` is not a status.{advice}")
            return DecisionStatus.PROPOSED, None
        status = DecisionStatus(word or DecisionStatus.ACCEPTED)
        if status is DecisionStatus.SUPERSEDED and not successor:
            self._report("status", "Name the decision that replaces this one, in `superseded-by`.")
        if status is not DecisionStatus.SUPERSEDED and successor:
            self._report("superseded-by", "`superseded-by` needs `status: superseded`.")
        return status, successor

    def _version(self) -> int:
        stated = self._scalar("version") or "1"
        if found := _VERSION.fullmatch(stated.strip()):
            return int(found[1])
        self._report("version", f"The version must be a whole number from 1, not `{stated}`.")
        return 1

    def _scope(self) -> tuple[str, ...]:
        value = self._fields.get("scope", ())
        if value is None:
            self._report("scope", '`scope` takes a list of globs, such as ["src/**"].')
        return (value,) if value and isinstance(value, str) else tuple(value or ())

    def _check_spelling(self) -> None:
        """Reports typos in keys whose absence changes the meaning. Other keys are allowed."""
        absent = {"status", "version", "superseded-by"} - self._fields.keys()
        for key in self._fields.keys() - {"topic", "status", "version", "scope", "owner"}:
            for intended in difflib.get_close_matches(key, absent, n=1, cutoff=0.82):
                self._report(key, f"Unknown key `{key}`. Did you mean `{intended}`?")

    def _status_in_body(self) -> str:
        # In a file with a topic, a "Status" heading is part of the text.
        found = None if "topic" in self._fields else adr.stated_status(self._body)
        if found is None:
            return ""
        self._lines["status"] = self._body_line + found[1]
        return found[0]

    def _report(self, key: str, message: str) -> None:
        self._problems.append(Problem(self._lines.get(key, 1), message))
