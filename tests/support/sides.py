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


def sides(annotated: str) -> Sides:
    return Sides(
        _without(annotated, "o+", "t+", "b+"),
        _without(annotated, "o-", "t+", "b-"),
        _without(annotated, "o+", "t-", "b-"),
    )


def both(annotated: str) -> bytes:
    """Returns the text with both sides' changes applied, in the order written."""
    return _without(annotated, "o-", "t-", "b-")


def _without(annotated: str, *marks: str) -> bytes:
    lines = textwrap.dedent(annotated).strip("\n").splitlines()
    return "".join(f"{line[3:]}\n" for line in lines if line[:2] not in marks).encode()
