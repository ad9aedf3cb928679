"""Formats the checker's findings for a person, each with its source line."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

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
