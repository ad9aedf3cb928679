"""Decides which members a merged container has, and in what order."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from coase.syntax.merging.dialect import MemberRole
from coase.syntax.merging.diff import diff
from coase.syntax.merging.entries import MemberEntry
from coase.syntax.merging.regions import Region, regions


class AmbiguousMerge(Exception):
    """Raised when the syntax trees do not show a single safe way to keep both sides' changes."""


class Key(NamedTuple):
    """Matches a member across the three versions."""

    identity: Hashable
    unique: bool
    reorderable: bool


class MemberSlot(NamedTuple):
    """A member of the result, with its entry in each version that has it."""

    base: MemberEntry | None
    ours: MemberEntry | None
    theirs: MemberEntry | None

    @property
    def entries(self) -> list[MemberEntry]:
        """The entries that exist, in the order ours, theirs, base."""
        return [entry for entry in (self.ours, self.theirs, self.base) if entry]


def arrange(
    base: list[MemberEntry], ours: list[MemberEntry], theirs: list[MemberEntry]
) -> list[MemberSlot]:
    versions = base, ours, theirs
    keyed = _keys(versions)
    old, *sides = by_key = [
        {key: entry for key, entry in zip(*pair, strict=True) if key.unique}
        for pair in zip(keyed, versions, strict=True)
    ]
    _check_removals(old, sides)
    if base and any(set(keyed[0]).isdisjoint(side) for side in keyed[1:]):
        raise AmbiguousMerge  # One side replaced all that the other side built on.
    keep_sorted = len(base) > 1 and _is_sorted(ours) and _is_sorted(theirs)
    slots: dict[Key | int, MemberSlot] = {}
    for key, slot in _merged_keys(regions(*keyed), versions, sides[0] | sides[1], keep_sorted):
        if key.unique:
            slot = MemberSlot(*(version.get(key) for version in by_key))
            if slot.base and not all(slot):
                raise AmbiguousMerge  # One side moved what the other removed.
        if key in slots and (slot.base or not key.reorderable):
            raise AmbiguousMerge  # The two sides put the member in different places.
        slots.setdefault(key if key.unique else len(slots), slot)
    return list(slots.values())


def _keys(versions: Sequence[list[MemberEntry]]) -> list[list[Key]]:
    """Keys each entry by its loosest identity that no version has twice, or else by its text."""
    choices = {entry: entry.identities() for version in versions for entry in version}
    first = {entry: next(identities) for entry, identities in choices.items()}
    chosen = dict(first)
    repeated: set[Hashable] = set()
    while True:
        for version in versions:
            counts = Counter(chosen[entry] for entry in version)
            repeated.update(identity for identity, times in counts.items() if times > 1)
        stricter = {
            entry: identity
            for entry, identities in choices.items()
            if chosen[entry] in repeated and (identity := next(identities, None))
        }
        if not stricter:
            break
        chosen |= stricter

    def key(entry: MemberEntry) -> Key:
        unique = chosen[entry] not in repeated
        # The last assignment to a name wins, so their order matters, unlike imports or overloads.
        reassigns = entry.role is MemberRole.VARIABLE and chosen[entry] != first[entry]
        return Key(chosen[entry], unique, unique and entry.reorderable and not reassigns)

    return [list(map(key, version)) for version in versions]


def _check_removals(base: dict[Key, MemberEntry], sides: list[dict[Key, MemberEntry]]) -> None:
    for key, old in base.items():
        kept = [side[key] for side in sides if key in side]
        if len(kept) == 1 and (kept[0].text, kept[0].trailer) != (old.text, old.trailer):
            raise AmbiguousMerge  # One side edited what the other removed.
    ours, theirs = sides
    added = (ours.keys() ^ theirs.keys()) - base.keys()
    removed = base.keys() - ours.keys() - theirs.keys()
    roles = {base[key].role for key in removed if key.reorderable}
    if any(key.reorderable and (ours.get(key) or theirs[key]).role in roles for key in added):
        raise AmbiguousMerge  # A member that both removed may have been renamed.


def _merged_keys(
    parts: list[Region[Key]],
    versions: Sequence[list[MemberEntry]],
    known: dict[Key, MemberEntry],
    keep_sorted: bool,
) -> Iterator[tuple[Key, MemberSlot]]:
    """Yields each key of the result, with the versions' entries at that position."""
    indexes = [0, 0, 0]
    for part in parts:
        runs = part.base, part.ours, part.theirs
        if part.is_conflict:
            for key in _resolve(part, known, keep_sorted):
                yield key, MemberSlot(None, None, None)
        else:
            is_result = [run == part.result for run in runs]
            for step, key in enumerate(part.result):
                found = zip(versions, indexes, is_result, strict=True)
                entries = (version[at + step] if has else None for version, at, has in found)
                yield key, MemberSlot(*entries)
        indexes = [index + len(run) for index, run in zip(indexes, runs, strict=True)]


def _resolve(part: Region[Key], known: dict[Key, MemberEntry], keep_sorted: bool) -> Iterator[Key]:
    """Merges a region where both sides only added or removed reorderable members."""
    base, ours, theirs = set(part.base), set(part.ours), set(part.theirs)
    if not all(key.unique for key in base | ours | theirs):
        raise AmbiguousMerge
    if not all(key.reorderable for key in (ours ^ theirs) | (base - ours - theirs)):
        raise AmbiguousMerge
    if base - ours - theirs and ours - base != theirs - base:
        raise AmbiguousMerge  # A removed member may have been renamed on one side, or on both.
    our_runs, their_runs = _additions(part.base, part.ours), _additions(part.base, part.theirs)
    for our_run, their_run, key in zip(our_runs, their_runs, [*part.base, None], strict=True):
        yield from _interleave(our_run, their_run, known, keep_sorted)
        if key in ours and key in theirs:
            yield key


def _additions(base: Sequence[Key], side: Sequence[Key]) -> list[list[Key]]:
    """Returns the keys that a side added before each member of the base, and after the last."""
    indexes = {key: index for index, key in enumerate(base)}
    runs: list[list[Key]] = [[] for _ in range(len(base) + 1)]
    index = 0
    for key in side:
        if key not in indexes:
            runs[index].append(key)
        elif indexes[key] < index:
            raise AmbiguousMerge  # One side reordered a region that the other changed.
        else:
            index = indexes[key] + 1
    return runs


def _interleave(
    ours: list[Key], theirs: list[Key], known: dict[Key, MemberEntry], keep_sorted: bool
) -> Iterator[Key]:
    """Combines two sides' additions at one position, in order and without duplicates."""

    def rank(key: Key) -> tuple[MemberRole, bool, int, bytes]:
        entry = known[key]
        name = _sort_name(entry) if keep_sorted or entry.role <= MemberRole.IMPORT else b""
        # In a data class, a field with a default must follow those without.
        has_value = entry.role is MemberRole.VARIABLE and b"=" in entry.text
        return entry.role, has_value, max(entry.member.gap.count(b"\n"), 1), name

    done = 0
    for start, end, their_start, their_end in diff(ours, theirs):
        yield from ours[done:start]
        first, second = ours[start:end], theirs[their_start:their_end]
        if keep_sorted or all(known[key].role <= MemberRole.IMPORT for key in first + second):
            yield from heapq.merge(first, second, key=rank)
        else:
            for run in sorted(filter(None, (first, second)), key=lambda run: rank(run[0])):
                yield from run
        done = end
    yield from ours[done:]


def _is_sorted(version: list[MemberEntry]) -> bool:
    names = [_sort_name(entry) for entry in version if entry.member.node]
    return names == sorted(names)


def _sort_name(entry: MemberEntry) -> bytes:
    return entry.names[0] if entry.names and entry.role > MemberRole.IMPORT else entry.text
