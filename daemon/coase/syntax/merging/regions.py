"""Merges three versions of a sequence, such as lines, by the regions that each side changed."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from coase.syntax.merging.diff import diff, upward_slack

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Region(Generic[T]):
    base: Sequence[T]
    ours: Sequence[T]
    theirs: Sequence[T]

    @property
    def is_conflict(self) -> bool:
        return self.base != self.ours != self.theirs != self.base

    @property
    def result(self) -> Sequence[T]:
        """The merged items of a region that is not in conflict."""
        return pick_changed(self.base, self.ours, self.theirs)


LineRegion: TypeAlias = Region[bytes]


def pick_changed(base: T, ours: T, theirs: T) -> T:
    """Returns the side that changed, or ours if both did."""
    return theirs if ours == base else ours


class _SideHunk(NamedTuple):
    earliest_start: int
    """The earliest start that would describe the same change."""
    start: int
    end: int
    side: int
    growth: int


def regions(base: Sequence[T], ours: Sequence[T], theirs: Sequence[T]) -> list[Region[T]]:
    """Returns the regions in order.

    Changes that overlap or touch share a region, because their order is ambiguous.
    """
    found = []
    done = 0
    shifts = [0, 0]
    for start, end, changes in _group_overlapping(
        sorted([*_side_hunks(base, ours, 0), *_side_hunks(base, theirs, 1)])
    ):
        if kept := base[done:start]:
            found.append(Region(kept, kept, kept))
        our_start, their_start = start + shifts[0], start + shifts[1]
        for change in changes:
            shifts[change.side] += change.growth
        our_part = ours[our_start : end + shifts[0]]
        found.append(Region(base[start:end], our_part, theirs[their_start : end + shifts[1]]))
        done = end
    if kept := base[done:]:
        found.append(Region(kept, kept, kept))
    return found


def line_regions(base: bytes, ours: bytes, theirs: bytes) -> list[LineRegion]:
    return regions(*(text.splitlines(keepends=True) for text in (base, ours, theirs)))


def join_regions(parts: list[LineRegion]) -> bytes | None:
    """Returns the merged text, or None if any region is in conflict."""
    if any(part.is_conflict for part in parts):
        return None
    return b"".join(b"".join(part.result) for part in parts)


def _side_hunks(base: Sequence[T], side: Sequence[T], number: int) -> Iterator[_SideHunk]:
    floor = 0
    for hunk in diff(base, side):
        growth = hunk.new_end - hunk.new_start - (hunk.end - hunk.start)
        earliest_start = hunk.start - upward_slack(base, side, hunk, floor)
        yield _SideHunk(earliest_start, hunk.start, hunk.end, number, growth)
        floor = hunk.end


def _group_overlapping(changes: list[_SideHunk]) -> list[tuple[int, int, list[_SideHunk]]]:
    groups: list[tuple[int, int, list[_SideHunk]]] = []
    for change in changes:
        start, end, members = change.start, change.end, [change]
        while groups and (start <= groups[-1][1] or change.earliest_start < groups[-1][1]):
            earlier_start, earlier_end, earlier = groups.pop()
            earlier.extend(members)
            start, end, members = min(start, earlier_start), max(end, earlier_end), earlier
        groups.append((start, end, members))
    return groups
