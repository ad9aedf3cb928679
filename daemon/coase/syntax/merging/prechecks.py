"""Cheap text checks that decide whether a clean line merge must be parsed.

Most need not be, and a parse costs as much as ten line merges.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from coase.syntax.merging.regions import LineRegion

_WORD = re.compile(rb"""[\w\x80-\xff]+|["'][^\w\s"']+["']""")
# Keywords that most additions contain, in positions where they cannot be the defined name.
_KEYWORD = re.compile(
    rb"\b(?:def|class|return|import|from|if|else|for|in|is|not|and|or|const|let|var|function"
    rb"|export|func|fn|pub|public|private|static)(?= [^ :=])|\b(?:self|this)(?=[.,)])"
)
_CONSTRUCT_START = re.compile(
    rb"^\r?\n([ \t]*)(?!el|except|catch|finally|case|end)[\w@]", re.MULTILINE
)
_SCOPE_START = re.compile(rb"^([ \t]*)(?:(?:def|class) \w|\w.*\)[^()\n]*\{\r?$)", re.MULTILINE)
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"/*", b"*/"))
_QUOTES = (b'"""', b"'''", b"`")


class SideChange(NamedTuple):
    """A change that only one side made, with its byte range in the merged text."""

    ours: bool
    old: bytes
    new: bytes
    start: int
    end: int


def one_sided_changes(parts: Sequence[LineRegion]) -> list[SideChange]:
    found = []
    start = 0
    for part in parts:
        new = b"".join(part.result)
        if part.ours != part.theirs:
            old = b"".join(part.base)
            found.append(SideChange(part.ours != part.base, old, new, start, start + len(new)))
        start += len(new)
    return found


def side_boundaries(changes: list[SideChange]) -> Iterator[tuple[SideChange, SideChange]]:
    """Yields each pair of consecutive changes that come from different sides."""
    return ((first, second) for first, second in pairwise(changes) if first.ours != second.ours)


def words(text: bytes) -> set[bytes]:
    return {word.strip(b"\"'") for word in _WORD.findall(text)}


def could_duplicate_name(merged: bytes, changes: list[SideChange]) -> bool:
    """Whether both sides wrote the same word in the same scope, as a duplicate name requires."""
    depth = min(map(_indent, changes), default=0)
    between = (merged[first.end : second.start] for first, second in side_boundaries(changes))
    if all(_has_line(_SCOPE_START, text, depth - 1) for text in between):
        return False
    written: dict[bool, set[bytes]] = {True: set(), False: set()}
    for change in changes:
        old, new = change.old.split(b" "), change.new.split(b" ")
        # An unchanged prefix defines nothing new, as in `x = 1` to `x = 2`.
        kept = sum(1 for _ in takewhile(bool, map(eq, old, new)))
        written[change.ours] |= words(_KEYWORD.sub(b"", b" ".join(new[kept:])))
    return not written[True].isdisjoint(written[False])


def could_restore_removed(parts: Sequence[LineRegion], changes: list[SideChange]) -> bool:
    """Whether one side wrote a word from lines that both sides replaced."""
    replaced = [
        line for part in parts if part.base != part.ours == part.theirs for line in part.base
    ]
    return bool(replaced and words(b"".join(replaced)) & words(b"".join(c.new for c in changes)))


def moves_into_other_block(merged: bytes, changes: list[SideChange]) -> bool:
    """Whether one side's lines come right after a block that the other side began or removed."""
    for first, second in side_boundaries(changes):
        if second.new.strip() and not merged[first.end : second.start].strip():
            depth = _indents(second.new)[0]
            was, now = (min(_indents(text), default=depth) for text in (first.old, first.new))
            if (was < depth) != (now < depth):
                return True
    return False


def are_independent(merged: bytes, changes: list[SideChange]) -> bool:
    """Whether brackets and quotes stay balanced, and a whole construct separates the sides."""
    for first, second in side_boundaries(changes):
        indent = min(_indent(first), _indent(second))
        if not _has_line(_CONSTRUCT_START, merged[first.end : second.start], indent):
            return False
    return all(_imbalance(each.old) == _imbalance(each.new) for each in changes)


def _imbalance(text: bytes) -> list[int]:
    brackets = [text.count(left) - text.count(right) for left, right in _PAIRS]
    return brackets + [text.count(quote) % 2 for quote in _QUOTES]


def _indent(change: SideChange) -> int:
    return min(_indents(change.old + change.new), default=0)


def _indents(text: bytes) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in text.splitlines() if line.strip()]


def _has_line(pattern: re.Pattern[bytes], text: bytes, max_indent: int) -> bool:
    return any(len(found[1]) <= max_indent for found in pattern.finditer(text))
