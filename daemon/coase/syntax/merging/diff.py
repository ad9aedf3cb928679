"""Patience diff of two sequences, in near-linear time for any input."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import compress, count
from operator import ne
from typing import NamedTuple

_MAX_PASSES = 32  # Scans of the whole input before the rest is treated as replaced.
_MAX_DIFFLIB_PAIRS = 10_000  # difflib is quadratic, so it gets only small inputs.
_BASE_WORK = 20 * _MAX_DIFFLIB_PAIRS


class Hunk(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def diff(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    """Returns the hunks in order. A hunk with several possible positions takes the last."""
    hunks = []
    work_left = _MAX_PASSES * (len(old) + len(new)) + _BASE_WORK
    pending = [Hunk(0, len(old), 0, len(new))]
    while pending:
        hunk = trim(old, new, pending.pop())
        before, after = old[hunk.start : hunk.end], new[hunk.new_start : hunk.new_end]
        matches: list[tuple[int, int]] = []
        if work_left > 0 and not set(before).isdisjoint(after):
            work_left -= len(before) + len(after)
            matches = _unique_matches(before, after)
            if not matches and (pairs := len(before) * len(after)) <= _MAX_DIFFLIB_PAIRS:
                work_left -= pairs
                matches = _repeated_matches(before, after)
        if matches:
            pending.extend(reversed(list(_hunks_between_matches(hunk, matches))))
        elif before or after:
            hunks.append(hunk)
    return _slide_down(old, new, hunks)


def upward_slack(old: Sequence[Hashable], new: Sequence[Hashable], hunk: Hunk, floor: int) -> int:
    """Returns how many items earlier the hunk could equally start, but not before `floor`."""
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


def trim(old: Sequence[Hashable], new: Sequence[Hashable], hunk: Hunk) -> Hunk:
    """Returns the hunk without the items that both sides start or end with."""
    start, end, new_start, new_end = hunk
    before, after = old[start:end], new[new_start:new_end]
    head = _common_prefix_length(before, after)
    tail = _common_prefix_length(before[head:][::-1], after[head:][::-1])
    return Hunk(start + head, end - tail, new_start + head, new_end - tail)


def _common_prefix_length(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def _unique_matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Returns the longest common subsequence of the items that occur once on each side."""
    in_old, in_new = Counter(old), Counter(new)
    indexes = {item: index for index, item in enumerate(new) if in_new[item] == 1}
    pairs = [
        (i, indexes[item]) for i, item in enumerate(old) if item in indexes and in_old[item] == 1
    ]
    pile_tops: list[int] = []
    depths = []
    for _, index in pairs:
        depth = bisect_left(pile_tops, index)
        pile_tops[depth : depth + 1] = [index]
        depths.append(depth)
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(pile_tops) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _repeated_matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    i, j, size = SequenceMatcher(None, old, new, autojunk=False).find_longest_match()
    return [(i + step, j + step) for step in range(size)]


def _hunks_between_matches(hunk: Hunk, matches: list[tuple[int, int]]) -> Iterator[Hunk]:
    start, new_start = hunk.start, hunk.new_start
    for i, j in matches:
        end, new_end = hunk.start + i, hunk.new_start + j
        if start < end or new_start < new_end:
            yield Hunk(start, end, new_start, new_end)
        start, new_start = end + 1, new_end + 1
    yield Hunk(start, hunk.end, new_start, hunk.new_end)


def _slide_down(old: Sequence[Hashable], new: Sequence[Hashable], hunks: list[Hunk]) -> list[Hunk]:
    # The same change on both sides must give the same hunk, or it would be applied twice.
    slid: list[Hunk] = []
    for hunk in [*hunks, Hunk(len(old), len(old), len(new), len(new))]:
        if slid:
            start, end, new_start, new_end = slid.pop()
            while end < hunk.start and old[start] == new[new_start]:
                start, end, new_start, new_end = start + 1, end + 1, new_start + 1, new_end + 1
            if end == hunk.start:
                hunk = trim(old, new, Hunk(start, hunk.end, new_start, hunk.new_end))
            else:
                slid.append(Hunk(start, end, new_start, new_end))
        if hunk.start < hunk.end or hunk.new_start < hunk.new_end:
            slid.append(hunk)
    return slid
