"""Patience diff of two sequences, in time that is close to linear whatever they hold."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import compress, count
from operator import ne
from typing import NamedTuple

_PASSES = 32  # How often the whole input may be scanned before the rest counts as replaced.
_SMALL = 10_000  # The most pairs of items that difflib, which is quadratic, is given at once.
_ALLOWANCE = 20 * _SMALL


class Hunk(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def diff(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """The hunks in order. One that could lie in several places lies in the last of them."""
    hunks = []
    work = _PASSES * (len(old) + len(new)) + _ALLOWANCE
    pending = [Hunk(0, len(old), 0, len(new))]
    while pending:
        hunk = _trimmed(old, new, pending.pop())
        before, after = old[hunk.start : hunk.end], new[hunk.new_start : hunk.new_end]
        matches: list[tuple[int, int]] = []
        if work > 0 and not set(before).isdisjoint(after):
            work -= len(before) + len(after)
            matches = _unique_matches(before, after)
            if not matches and (pairs := len(before) * len(after)) <= _SMALL:
                work -= pairs
                matches = _repeated_matches(before, after)
        if matches:
            pending.extend(reversed(list(_between(hunk, matches))))
        elif before or after:
            hunks.append(hunk)
    return _slid_down(old, new, hunks)


def slack(old: Sequence[Hashable], new: Sequence[Hashable], hunk: Hunk, floor: int) -> int:
    """How many items earlier the hunk could as well lie, without starting before `floor`."""
    if hunk.start == hunk.end:
        items, start, end = new, hunk.new_start, hunk.new_end
    elif hunk.new_start == hunk.new_end:
        items, start, end = old, hunk.start, hunk.end
    else:
        return 0
    steps = 0
    while steps < hunk.start - floor and items[start - steps - 1] == items[end - steps - 1]:
        steps += 1
    return steps


def _trimmed(old: Sequence[Hashable], new: Sequence[Hashable], hunk: Hunk) -> Hunk:
    start, end, new_start, new_end = hunk
    before, after = old[start:end], new[new_start:new_end]
    head = _alike(before, after)
    tail = _alike(before[head:][::-1], after[head:][::-1])
    return Hunk(start + head, end - tail, new_start + head, new_end - tail)


def _alike(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    """How many items both start with."""
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def _unique_matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of items that each side holds once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: place for place, item in enumerate(new) if in_new[item] == 1}
    pairs = [
        (i, places[item]) for i, item in enumerate(old) if item in places and in_old[item] == 1
    ]
    tops: list[int] = []
    depths = []
    for _, place in pairs:
        depth = bisect_left(tops, place)
        tops[depth : depth + 1] = [place]
        depths.append(depth)
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(tops) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _repeated_matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    i, j, size = SequenceMatcher(None, old, new, autojunk=False).find_longest_match()
    return [(i + step, j + step) for step in range(size)]


def _between(hunk: Hunk, matches: list[tuple[int, int]]) -> Iterator[Hunk]:
    start, new_start = hunk.start, hunk.new_start
    for i, j in matches:
        end, new_end = hunk.start + i, hunk.new_start + j
        if start < end or new_start < new_end:
            yield Hunk(start, end, new_start, new_end)
        start, new_start = end + 1, new_end + 1
    yield Hunk(start, hunk.end, new_start, hunk.new_end)


def _slid_down(old: Sequence[Hashable], new: Sequence[Hashable], hunks: list[Hunk]) -> list[Hunk]:
    # Two sides that make one change must describe it alike, or it would be made twice.
    slid: list[Hunk] = []
    for hunk in [*hunks, Hunk(len(old), len(old), len(new), len(new))]:
        if slid:
            start, end, new_start, new_end = slid.pop()
            while end < hunk.start and old[start] == new[new_start]:
                start, end, new_start, new_end = start + 1, end + 1, new_start + 1, new_end + 1
            if end == hunk.start:
                hunk = _trimmed(old, new, Hunk(start, hunk.end, new_start, hunk.new_end))
            else:
                slid.append(Hunk(start, end, new_start, new_end))
        if hunk.start < hunk.end or hunk.new_start < hunk.new_end:
            slid.append(hunk)
    return slid
