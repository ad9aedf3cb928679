"""Colours states and diff lines, and shortens lists of names."""

import itertools
from collections.abc import Sequence

from coase.records.text import one_line
from coase.reports.lines import Line, Span, Style

_STYLES: dict[str, Style] = {
    "queued": "dim",
    "active": "cyan",
    "running": "cyan",
    "landed": "green",
    "verified": "green",
    "accepted": "green",
    "proven": "green",
    "passed": "green",
    "handed_in": "green",
    "failed": "red",
    "killed": "red",
    "rejected": "red",
}
_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def state_label(name: str) -> Span:
    """States that wait for something are yellow."""
    return Span(name.replace("_", " "), _STYLES.get(name, "yellow"))


def diff_line(line: str) -> Line:
    return [Span(line, _DIFF_STYLES.get(line[:1], ""))]


def name_list(names: Sequence[str], width: int = 50) -> str:
    """`a, b, c and 7 more`: as many as fit the width, and at least one."""
    ends = itertools.accumulate(len(name) + len(", ") for name in names)
    fitting = max(1, sum(end - len(", ") <= width for end in ends))
    rest = f" and {len(names) - fitting:,} more" if len(names) > fitting else ""
    return ", ".join(map(one_line, names[:fitting])) + rest
