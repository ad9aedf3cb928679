"""Formats the checker's findings: for a person, or as JSON, SARIF 2.1.0 or GitHub annotations."""

import itertools
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

from coase.records.findings import Code, Finding, Severity
from coase.records.text import count, printable
from coase.reports.lines import Line, Span, Style, width
from coase.syntax.source import Source

_STYLES: dict[Severity, Style] = {
    Severity.ERROR: "red",
    Severity.WARNING: "yellow",
    Severity.INFORMATION: "cyan",
}
_NOUNS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFORMATION: "note"}
_CONTEXT = 80  # Characters on either side, since a line may be a whole minified file.
_JSON_KEYS = ("path", "line", "column", "code", "severity", "message")
_RULES = {
    Code.UNKNOWN_DECISION: "A citation names a decision that does not exist.",
    Code.STALE_REFERENCE: "A citation names another version than the decision's.",
    Code.SUPERSEDED_DECISION: "A citation names a decision that is no longer in force.",
    Code.CONFLICTING_DECISIONS: "Two accepted decisions have one topic or one id.",
    Code.INVALID_DECISION: "A decision's front matter is wrong.",
    Code.MALFORMED_MARKER: "A marker cannot be read, or a breakage gives no reason.",
    Code.BREAKING_CHANGE: "Code was changed on purpose in a way that breaks its users.",
    Code.MEGAFILE: "A source file is longer than the limit.",
    Code.MEGAFILE_FLAGGED: "A file is flagged to be split.",
}


def as_lines(findings: Sequence[Finding], read: Callable[[str], bytes | None]) -> Iterator[Line]:
    for path, in_file in itertools.groupby(findings, lambda finding: finding.path):
        source = Source.of(path, read(path) or b"")
        for finding in in_file:
            yield from _block(finding, source.lines if source else [])
            yield []
    yield [_summary(findings)]


def _block(finding: Finding, lines: list[str]) -> Iterator[Line]:
    style = _STYLES[finding.severity]
    yield [
        Span(_shown(f"{finding.path}:{finding.line}:{finding.column}:"), "bold"),
        Span(f" {finding.severity}[{finding.code}] ", style),
        _shown(finding.message),
    ]
    if finding.code is Code.MEGAFILE or finding.line > len(lines):
        return
    line, start = lines[finding.line - 1], finding.column - 1
    end = min(start + (finding.length or len(line)), start + 2 * _CONTEXT)
    before, marked = _shown(line[max(0, start - _CONTEXT) : start]), _shown(line[start:end])
    gutter = f"{finding.line:>5}"
    yield [f"{gutter} | {before}{marked}{_shown(line[end : end + _CONTEXT])}"]
    yield [f"{' ' * len(gutter)} | {' ' * width(before)}", Span("^" * max(1, width(marked)), style)]


def _summary(findings: Sequence[Finding]) -> str:
    totals = Counter(finding.severity for finding in findings)
    parts = [count(totals[severity], noun) for severity, noun in _NOUNS.items() if totals[severity]]
    return f"Found {', '.join(parts)}." if parts else "No findings."


def _shown(text: str) -> str:
    return printable(text).replace("\t", "    ").replace("\n", " ")


def as_json(findings: Sequence[Finding]) -> str:
    return _dump([{key: getattr(finding, key) for key in _JSON_KEYS} for finding in findings])


def as_sarif(findings: Sequence[Finding]) -> str:
    rules = [{"id": code, "shortDescription": {"text": text}} for code, text in _RULES.items()]
    run = {
        "tool": {"driver": {"name": "coase", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(finding) for finding in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return _dump({"$schema": schema, "version": "2.1.0", "runs": [run]})


def as_github(findings: Sequence[Finding]) -> str:
    return "".join(map(_annotation, findings))


FORMATTERS = {"json": as_json, "sarif": as_sarif, "github": as_github}


def _sarif_result(finding: Finding) -> dict[str, object]:
    region = {"startLine": finding.line, "startColumn": finding.column}
    if finding.length:
        region["endColumn"] = finding.column + finding.length
    artifact = {"uri": quote(os.fsencode(finding.path)), "uriBaseId": "%SRCROOT%"}
    return {
        "ruleId": finding.code,
        "level": "note" if finding.severity is Severity.INFORMATION else finding.severity,
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
    }


def _annotation(finding: Finding) -> str:
    level = "notice" if finding.severity is Severity.INFORMATION else finding.severity
    file = _escaped(finding.path).replace(":", "%3A").replace(",", "%2C")
    place = f"file={file},line={finding.line},col={finding.column}"
    if finding.length:
        place += f",endColumn={finding.column + finding.length}"
    return f"::{level} {place},title={finding.code}::{_escaped(finding.message)}\n"


def _escaped(text: str) -> str:
    """A line break would let a file's name start a workflow command of its own."""
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _dump(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
