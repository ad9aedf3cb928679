"""Whether a clean line merge needs parsing. Most do not, and a parse costs ten line merges."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from coase.syntax.merging.lines import Lines

_WORD = re.compile(rb"""[\w\x80-\xff]+|["'][^\w\s"']+["']""")
# Words that most additions hold, in places where they cannot be what is defined.
_KEYWORD = re.compile(
    rb"\b(?:def|class|return|import|from|if|else|for|in|is|not|and|or|const|let|var|function"
    rb"|export|func|fn|pub|public|private|static)(?= [^ :=])|\b(?:self|this)(?=[.,)])"
)
_PARAGRAPH = re.compile(rb"^\r?\n([ \t]*)(?!el|except|catch|finally|case|end)[\w@]", re.MULTILINE)
_HEADER = re.compile(rb"^([ \t]*)(?:(?:def|class) \w|\w.*\)[^()\n]*\{\r?$)", re.MULTILINE)
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"/*", b"*/"))
_QUOTES = (b'"""', b"'''", b"`")


class Change(NamedTuple):
    """What one side alone changed, and where that lies in the merged text."""

    ours: bool
    old: bytes
    new: bytes
    start: int
    end: int


def changes(parts: Sequence[Lines]) -> list[Change]:
    found = []
    start = 0
    for part in parts:
        new = b"".join(part.result)
        if part.ours != part.theirs:
            old = b"".join(part.base)
            found.append(Change(part.ours != part.base, old, new, start, start + len(new)))
        start += len(new)
    return found


def seams(made: list[Change]) -> Iterator[tuple[Change, Change]]:
    """Each change that is followed by one of the other side, with that one."""
    return ((first, second) for first, second in pairwise(made) if first.ours != second.ours)


def words(text: bytes) -> set[bytes]:
    return {word.strip(b"\"'") for word in _WORD.findall(text)}


def could_clash(merged: bytes, made: list[Change]) -> bool:
    """Whether both sides wrote one word in one scope, as they must have to define a name twice."""
    depth = min(map(_indent, made), default=0)
    between = (merged[first.end : second.start] for first, second in seams(made))
    if all(_has_line(_HEADER, text, depth - 1) for text in between):
        return False
    written: dict[bool, set[bytes]] = {True: set(), False: set()}
    for change in made:
        old, new = change.old.split(b" "), change.new.split(b" ")
        # A start that stays as it was defines nothing new, as in `x = 1` to `x = 2`.
        kept = sum(1 for _ in takewhile(bool, map(eq, old, new)))
        written[change.ours] |= words(_KEYWORD.sub(b"", b" ".join(new[kept:])))
    return not written[True].isdisjoint(written[False])


def could_revive(parts: Sequence[Lines], made: list[Change]) -> bool:
    """Whether one side wrote a word from lines that both replaced."""
    replaced = [
        line for part in parts if part.base != part.ours == part.theirs for line in part.base
    ]
    return bool(replaced and words(b"".join(replaced)) & words(b"".join(c.new for c in made)))


def changes_owner(merged: bytes, made: list[Change]) -> bool:
    """Whether one side's lines come right after a block that the other side began or removed."""
    for first, second in seams(made):
        if second.new.strip() and not merged[first.end : second.start].strip():
            depth = _indents(second.new)[0]
            was, now = (min(_indents(text), default=depth) for text in (first.old, first.new))
            if (was < depth) != (now < depth):
                return True
    return False


def are_apart(merged: bytes, made: list[Change]) -> bool:
    """Whether the changes close what they open, and a whole construct parts each side's."""
    return all(_openings(each.old) == _openings(each.new) for each in made) and all(
        _has_line(_PARAGRAPH, merged[first.end : second.start], min(map(_indent, (first, second))))
        for first, second in seams(made)
    )


def _openings(text: bytes) -> list[int]:
    brackets = [text.count(left) - text.count(right) for left, right in _PAIRS]
    return brackets + [text.count(quote) % 2 for quote in _QUOTES]


def _indent(change: Change) -> int:
    return min(_indents(change.old + change.new), default=0)


def _indents(text: bytes) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in text.splitlines() if line.strip()]


def _has_line(pattern: re.Pattern[bytes], text: bytes, deepest: int) -> bool:
    return any(len(found[1]) <= deepest for found in pattern.finditer(text))
