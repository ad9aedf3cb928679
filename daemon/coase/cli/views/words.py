"""Amounts, times and states, said the same way everywhere."""

import itertools
from collections.abc import Sequence

from coase.cli.screen import Span, Style
from coase.records.amounts import cost as cost
from coase.records.amounts import duration as duration
from coase.records.amounts import money as money
from coase.records.text import printable

_STYLES: dict[str, Style] = {
    "queued": "dim",
    "active": "cyan",
    "running": "cyan",
    "landed": "green",
    "verified": "green",
    "accepted": "green",
    "failed": "red",
    "killed": "red",
    "rejected": "red",
}


def state(name: str) -> Span:
    """Yellow is for whatever waits."""
    return Span(name.replace("_", " "), _STYLES.get(name, "yellow"))


def short(commit: str) -> str:
    return commit[:10]


def one_line(text: str, limit: int = 100) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def some(names: Sequence[str], width: int = 50) -> str:
    """`a, b, c and 7 more`: as many as fit the width, and at least one."""
    ends = itertools.accumulate(len(name) + len(", ") for name in names)
    fitting = max(1, sum(end - len(", ") <= width for end in ends))
    rest = f" and {len(names) - fitting:,} more" if len(names) > fitting else ""
    return ", ".join(map(one_line, names[:fitting])) + rest
