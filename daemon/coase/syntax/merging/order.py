"""Which members a merged container has, and in what order."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from coase.syntax.merging.dialect import Role
from coase.syntax.merging.diff import diff
from coase.syntax.merging.entries import Entry
from coase.syntax.merging.keys import Key, keys
from coase.syntax.merging.regions import Region, regions


class Doubt(Exception):
    """The syntax tree does not show what both sides meant."""


class Slot(NamedTuple):
    """A member of the result, as each version has it."""

    base: Entry | None
    ours: Entry | None
    theirs: Entry | None

    @property
    def entries(self) -> list[Entry]:
        """Ours first, and the base's last."""
        return [entry for entry in (self.ours, self.theirs, self.base) if entry]


def arrange(base: list[Entry], ours: list[Entry], theirs: list[Entry]) -> list[Slot]:
    versions = base, ours, theirs
    keyed = keys(versions)
    old, *sides = by_key = [
        {key: entry for key, entry in zip(*pair, strict=True) if key.unique}
        for pair in zip(keyed, versions, strict=True)
    ]
    _check_removals(old, sides)
    if base and any(set(keyed[0]).isdisjoint(side) for side in keyed[1:]):
        raise Doubt  # One side replaced all that the other side built on.
    sorts = len(base) > 1 and _is_sorted(ours) and _is_sorted(theirs)
    slots: dict[Key | int, Slot] = {}
    for key, slot in _walk(regions(*keyed), versions, sides[0] | sides[1], sorts):
        if key.unique:
            slot = Slot(*(version.get(key) for version in by_key))
            if slot.base and not all(slot):
                raise Doubt  # One side moved what the other removed.
        if key in slots and (slot.base or not key.commutes):
            raise Doubt  # Each side put it in another place.
        slots.setdefault(key if key.unique else len(slots), slot)
    return list(slots.values())


def _check_removals(base: dict[Key, Entry], sides: list[dict[Key, Entry]]) -> None:
    for key, old in base.items():
        kept = [side[key] for side in sides if key in side]
        if len(kept) == 1 and (kept[0].text, kept[0].tail) != (old.text, old.tail):
            raise Doubt  # One side edited what the other removed.
    ours, theirs = sides
    lone = {key for key in (ours.keys() ^ theirs.keys()) - base.keys() if key.commutes}
    gone = {base[key].role for key in base.keys() - ours.keys() - theirs.keys() if key.commutes}
    if any((ours.get(key) or theirs[key]).role in gone for key in lone):
        raise Doubt  # What both removed may live on under a new name.


def _walk(
    parts: list[Region[Key]], versions: Sequence[list[Entry]], known: dict[Key, Entry], sorts: bool
) -> Iterator[tuple[Key, Slot]]:
    """Each key of the result, with the entries that stand in its place."""
    places = [0, 0, 0]
    for part in parts:
        runs = part.base, part.ours, part.theirs
        if part.contested:
            yield from ((key, Slot(None, None, None)) for key in _settle(part, known, sorts))
        else:
            holds = [run == part.result for run in runs]
            for step, key in enumerate(part.result):
                found = zip(versions, places, holds, strict=True)
                yield key, Slot(*(of[place + step] if has else None for of, place, has in found))
        places = [place + len(run) for place, run in zip(places, runs, strict=True)]


def _settle(part: Region[Key], known: dict[Key, Entry], sorts: bool) -> Iterator[Key]:
    """Merge a region that both sides changed, if only members that commute came and went."""
    base, ours, theirs = set(part.base), set(part.ours), set(part.theirs)
    if not all(key.unique for key in base | ours | theirs):
        raise Doubt
    if not all(key.commutes for key in (ours ^ theirs) | (base - ours - theirs)):
        raise Doubt
    if base - ours - theirs and ours - base != theirs - base:
        raise Doubt  # It may have been renamed on one side, or to two names.
    our_runs, their_runs = _additions(part.base, part.ours), _additions(part.base, part.theirs)
    for our_run, their_run, key in zip(our_runs, their_runs, [*part.base, None], strict=True):
        yield from _interleave(our_run, their_run, known, sorts)
        if key in ours and key in theirs:
            yield key


def _additions(base: Sequence[Key], side: Sequence[Key]) -> list[list[Key]]:
    """What a side added before each member of the base, and after the last."""
    places = {key: place for place, key in enumerate(base)}
    runs: list[list[Key]] = [[] for _ in range(len(base) + 1)]
    place = 0
    for key in side:
        if key not in places:
            runs[place].append(key)
        elif places[key] < place:
            raise Doubt  # Reordered, just where the other side worked.
        else:
            place = places[key] + 1
    return runs


def _interleave(
    ours: list[Key], theirs: list[Key], known: dict[Key, Entry], sorts: bool
) -> Iterator[Key]:
    """Two sides' additions in one place. Each side's keep their order, and shared ones are one."""

    def rank(key: Key) -> tuple[Role, bool, int, bytes]:
        entry = known[key]
        name = _name(entry) if sorts or entry.role <= Role.IMPORT else b""
        # In a data class, a field with a default must follow those without.
        has_value = entry.role is Role.VARIABLE and b"=" in entry.text
        return entry.role, has_value, max(entry.member.gap.count(b"\n"), 1), name

    done = 0
    for start, end, their_start, their_end in diff(ours, theirs):
        yield from ours[done:start]
        first, second = ours[start:end], theirs[their_start:their_end]
        if sorts or all(known[key].role <= Role.IMPORT for key in first + second):
            yield from heapq.merge(first, second, key=rank)
        else:
            for run in sorted(filter(None, (first, second)), key=lambda run: rank(run[0])):
                yield from run
        done = end
    yield from ours[done:]


def _is_sorted(version: list[Entry]) -> bool:
    names = (_name(entry) for entry in version if entry.member.node)
    return all(one <= other for one, other in pairwise(names))


def _name(entry: Entry) -> bytes:
    return entry.names[0] if entry.names and entry.role > Role.IMPORT else entry.text
