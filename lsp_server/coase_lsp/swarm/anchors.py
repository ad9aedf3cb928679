"""Tracks line ranges from one version of a file to another."""

import difflib
from collections.abc import Sequence

from coase.records.affixes import common_prefix_and_suffix
from coase.syntax.merging.diff import Hunk, trim
from coase.syntax.source import Source

_GAP = 3  # Stretches that are closer than this show as one.


class Anchor:
    def __init__(self, text: str, lines: Sequence[tuple[int, int]]) -> None:
        """`lines` has the first and last line of each range, from 1."""
        self._origin = self._seen = Source("", text)
        self._ranges = [range(first - 1, last) for first, last in lines]
        self._found = self._find(self._origin)

    def rows(self, source: Source) -> list[range]:
        """Returns the ranges in this version. Rewritten lines count as the same; none is empty."""
        if source is not self._seen and not _within_one_line(self._seen.text, source.text):
            self._found = self._find(source)
        self._seen = source
        return self._found

    def _find(self, source: Source) -> list[range]:
        blocks = _blocks(self._origin.lines, source.lines)
        return _joined([_moved(each, blocks, source) for each in self._ranges])


def _within_one_line(old: str, new: str) -> bool:
    """Most keystrokes move no line, and so need no diff."""
    start, tail = common_prefix_and_suffix(old, new)
    return all("\n" not in text[start : len(text) - tail] for text in (old, new))


def _blocks(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    """Pairs each block of old rows with the new rows that replace it."""
    head, old_end, _, new_end = trim(old, new, Hunk(0, len(old), 0, len(new)))
    opcodes = difflib.SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
    middle = [(range(head + a, head + b), range(head + c, head + d)) for _, a, b, c, d in opcodes]
    return [
        (range(head), range(head)),
        *middle,
        (range(old_end, len(old)), range(new_end, len(new))),
    ]


def _moved(rows: range, blocks: list[tuple[range, range]], source: Source) -> range:
    parts = [
        new[max(rows.start - old.start, 0) : rows.stop - old.start] if len(old) == len(new) else new
        for old, new in blocks
        if max(old.start, rows.start) < min(old.stop, rows.stop)
    ]
    last_row = len(source.lines) - 1
    start = min(parts[0].start, last_row) if parts else last_row
    return range(start, max(parts[-1].stop if parts else 0, start + 1))


def _joined(ranges: list[range]) -> list[range]:
    joined: list[range] = []
    for each in ranges:
        if joined and each.start - joined[-1].stop < _GAP:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, each.stop))
        else:
            joined.append(each)
    return joined
