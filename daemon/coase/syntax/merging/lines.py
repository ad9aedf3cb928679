"""Merges by line, and writes conflict markers."""

from typing import TypeAlias

from coase.syntax.merging.regions import Region, regions

LineRegion: TypeAlias = Region[bytes]


def line_regions(base: bytes, ours: bytes, theirs: bytes) -> list[LineRegion]:
    return regions(*(text.splitlines(keepends=True) for text in (base, ours, theirs)))


def join_regions(parts: list[LineRegion]) -> bytes | None:
    """Returns the merged text, or None if any region is in conflict."""
    if any(part.is_conflict for part in parts):
        return None
    return b"".join(b"".join(part.result) for part in parts)


def with_conflict_markers(parts: list[LineRegion], conflicts: list[LineRegion]) -> bytes:
    """Returns the merged text, with git's markers around each of the `conflicts`."""
    chosen = set(map(id, conflicts))
    lines: list[bytes] = []
    for part in parts:
        if id(part) in chosen:
            lines += [b"<<<<<<< ours\n", *part.ours, b"=======\n"]
            lines += [*part.theirs, b">>>>>>> theirs\n"]
        else:
            lines += part.result
    return b"".join(lines)
