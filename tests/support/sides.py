"""The three versions of a file, written as one text.

A line that starts with `o+` or `t+` is added by our side or theirs, and one with `o-` or `t-` is
removed; `b+` and `b-` are both sides. Other lines are in every version. The text starts in the
fourth column.
"""

import textwrap
from typing import NamedTuple


class Sides(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes


def sides(drawing: str) -> Sides:
    return Sides(
        _without(drawing, "o+", "t+", "b+"),
        _without(drawing, "o-", "t+", "b-"),
        _without(drawing, "o+", "t-", "b-"),
    )


def both(drawing: str) -> bytes:
    """The text with every change made, in the order drawn."""
    return _without(drawing, "o-", "t-", "b-")


def _without(drawing: str, *marks: str) -> bytes:
    lines = textwrap.dedent(drawing).strip("\n").splitlines()
    return "".join(f"{line[3:]}\n" for line in lines if line[:2] not in marks).encode()
