"""Findings for people, each with the line that it is about."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import typer

from coase.records.findings import Code, Finding, Severity
from coase.records.text import count, printable
from coase.syntax.source import Source

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFORMATION: "cyan"}
_NOUNS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFORMATION: "note"}
_CONTEXT = 80  # Characters on either side, since a line may be a whole minified file.


def as_text(findings: Sequence[Finding], read: Callable[[str], bytes | None], colour: bool) -> str:
    blocks = []
    for path, in_file in itertools.groupby(findings, lambda finding: finding.path):
        source = Source.of(path, read(path) or b"")
        blocks += [_block(finding, source.lines if source else []) for finding in in_file]
    text = "\n\n".join([*blocks, _summary(findings)]) + "\n"
    return text if colour else printable(text)


def _block(finding: Finding, lines: list[str]) -> str:
    colour = _COLOURS[finding.severity]
    place = typer.style(_shown(f"{finding.path}:{finding.line}:{finding.column}:"), bold=True)
    label = typer.style(f"{finding.severity}[{finding.code}]", fg=colour, bold=True)
    heading = f"{place} {label} {_shown(finding.message)}"
    if finding.code is Code.MEGAFILE or finding.line > len(lines):
        return heading
    line, start = lines[finding.line - 1], finding.column - 1
    end = min(start + (finding.length or len(line)), start + 2 * _CONTEXT)
    before, marked = _shown(line[max(0, start - _CONTEXT) : start]), _shown(line[start:end])
    carets = typer.style("^" * max(1, _width(marked)), fg=colour)
    gutter = f"{finding.line:>5}"
    return (
        f"{heading}\n"
        f"{gutter} | {before}{marked}{_shown(line[end : end + _CONTEXT])}\n"
        f"{' ' * len(gutter)} | {' ' * _width(before)}{carets}"
    )


def _summary(findings: Sequence[Finding]) -> str:
    totals = Counter(finding.severity for finding in findings)
    parts = [count(totals[severity], noun) for severity, noun in _NOUNS.items() if totals[severity]]
    return f"Found {', '.join(parts)}." if parts else "No findings."


def _shown(text: str) -> str:
    return printable(text).replace("\t", "    ").replace("\n", " ")


def _width(text: str) -> int:
    """In a terminal's cells: two for Korean or an emoji, none for a combining mark."""
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)
