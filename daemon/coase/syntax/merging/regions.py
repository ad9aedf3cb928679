"""Three versions of a sequence, cut into the regions that each side kept or changed."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from coase.syntax.merging.diff import diff, slack

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Region(Generic[T]):
    base: Sequence[T]
    ours: Sequence[T]
    theirs: Sequence[T]

    @property
    def contested(self) -> bool:
        return self.base != self.ours != self.theirs != self.base

    @property
    def result(self) -> Sequence[T]:
        """What a region that is not contested becomes."""
        return pick(self.base, self.ours, self.theirs)


def pick(base: T, ours: T, theirs: T) -> T:
    """The side that changed, or ours if both did."""
    return theirs if ours == base else ours


class _Change(NamedTuple):
    reach: int
    """The earliest start that would describe the same change."""
    start: int
    end: int
    side: int
    growth: int


def regions(base: Sequence[T], ours: Sequence[T], theirs: Sequence[T]) -> list[Region[T]]:
    """Changes that overlap or touch share a region, since their order is anyone's guess."""
    found = []
    done = 0
    shifts = [0, 0]
    for start, end, changes in _groups(
        sorted([*_changes(base, ours, 0), *_changes(base, theirs, 1)])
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


def _changes(base: Sequence[T], side: Sequence[T], number: int) -> Iterator[_Change]:
    floor = 0
    for hunk in diff(base, side):
        growth = hunk.new_end - hunk.new_start - (hunk.end - hunk.start)
        reach = hunk.start - slack(base, side, hunk, floor)
        yield _Change(reach, hunk.start, hunk.end, number, growth)
        floor = hunk.end


def _groups(changes: list[_Change]) -> list[tuple[int, int, list[_Change]]]:
    groups: list[tuple[int, int, list[_Change]]] = []
    for change in changes:
        start, end, members = change.start, change.end, [change]
        while groups and (start <= groups[-1][1] or change.reach < groups[-1][1]):
            earlier_start, earlier_end, earlier = groups.pop()
            earlier.extend(members)
            start, end, members = min(start, earlier_start), max(end, earlier_end), earlier
        groups.append((start, end, members))
    return groups
