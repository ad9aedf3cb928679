"""The line merge, and its conflict markers."""

from collections.abc import Iterator
from typing import TypeAlias

from coase.syntax.merging.regions import Region, regions

Lines: TypeAlias = Region[bytes]


def line_regions(base: bytes, ours: bytes, theirs: bytes) -> list[Lines]:
    return regions(*(text.splitlines(keepends=True) for text in (base, ours, theirs)))


def joined(parts: list[Lines]) -> bytes | None:
    """The merged text, or None if any region is contested."""
    if any(part.contested for part in parts):
        return None
    return b"".join(b"".join(part.result) for part in parts)


def marked(parts: list[Lines], conflicts: list[Lines]) -> bytes:
    """The merged text, with git's markers around each of the `conflicts`."""
    chosen = set(map(id, conflicts))
    lines: list[bytes] = []
    for part in parts:
        if id(part) in chosen:
            lines.extend(_both_sides(part))
        else:
            lines.extend(part.result)
    return b"".join(lines)


def _both_sides(part: Lines) -> Iterator[bytes]:
    yield b"<<<<<<< ours\n"
    yield from part.ours
    yield b"=======\n"
    yield from part.theirs
    yield b">>>>>>> theirs\n"
