"""Amounts, times and states, said the same way everywhere."""

from collections.abc import Sequence

from coase.cli.screen import Span, Style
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


def money(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def short(commit: str) -> str:
    return commit[:10]


def one_line(text: str, limit: int = 100) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def some(names: Sequence[str], limit: int = 5) -> str:
    """`a, b, c and 7 more`."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(one_line, names[:limit])) + rest
