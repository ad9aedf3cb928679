"""Formats money, durations, shares and commit ids, the same way in every front end."""

from typing import Protocol


class Spender(Protocol):
    @property
    def usd(self) -> float: ...
    @property
    def unpriced_calls(self) -> int: ...


def money(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def cost(spender: Spender) -> str:
    """A cost that a harness has not reported reads as unknown, never as zero."""
    if not spender.unpriced_calls:
        return money(spender.usd)
    return f"{money(spender.usd)} + unknown" if spender.usd else "unknown"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def percent(share: float) -> str:
    """Rounded down, so that only all of it is 100%."""
    return f"{int(round(share * 1000, 6)) / 10:g}%"


def short_commit(commit: str) -> str:
    return commit[:10]


def null_unknown_costs(value: object) -> object:
    """Copies a JSON value, with `usd` null wherever it is zero only because no call has a price."""
    if isinstance(value, list | tuple):
        return [null_unknown_costs(each) for each in value]
    if not isinstance(value, dict):
        return value
    copy = {key: null_unknown_costs(each) for key, each in value.items()}
    return copy | {"usd": None} if copy.get("unpriced_calls") and copy.get("usd") == 0 else copy
