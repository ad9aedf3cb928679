"""Parsing only the statements that an edit touches. Parsing is most of the cost of a landing."""

from array import array
from collections.abc import Iterable
from itertools import accumulate, pairwise

from coase.syntax.errors import statement_rows
from coase.syntax.source import Source

# In these, sound top-level statements make a sound file in any order, if each starts with a word.
_LANGUAGES = {"python", "javascript", "typescript", "tsx", "go", "rust"}


class SoundStatements:
    """Remembers the length and hash of each top-level statement in each file's last sound version.

    Safe in any thread, since what it knows of a file is replaced whole.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[array[int], array[int]]] = {}

    def vouch_for(self, source: Source) -> bool:
        """True only if the file has no syntax error. False leaves the question open."""
        if source.language is None or source.language.name not in _LANGUAGES:
            return False
        text = source.text
        lengths, hashes = self._known.get(source.path) or (array("q"), array("q"))
        head, start = _leading(text, zip(lengths, hashes, strict=True))
        tail, end = _trailing(text, zip(lengths[head:], hashes[head:], strict=True), start)
        if text.rfind("/*", start, end) > text.rfind("*/", start, end):
            tail, end = 0, len(text)  # Alone, an open comment can pass for a regular expression.
        middle = Source(source.path, text[start:end]) if head or tail else source
        if middle.language is not source.language or (pieces := _split(middle)) is None:
            return False
        kept = len(lengths) - tail
        self._known[source.path] = (
            lengths[:head] + array("q", map(len, pieces)) + lengths[kept:],
            hashes[:head] + array("q", map(hash, pieces)) + hashes[kept:],
        )
        return True


def _leading(text: str, known: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """How many of the known statements the text starts with, and where they end."""
    count = start = 0
    for length, digest in known:
        if hash(text[start : start + length]) != digest or not _is_seam(text, start + length):
            break
        count, start = count + 1, start + length
    return count, start


def _trailing(text: str, known: Iterable[tuple[int, int]], floor: int) -> tuple[int, int]:
    """How many of the known statements the text ends with, and where they start."""
    count, end = 0, len(text)
    for length, digest in reversed(list(known)):
        start = end - length
        if start < floor or hash(text[start:end]) != digest or not _is_seam(text, start):
            break
        count, end = count + 1, start
    return count, end


def _split(source: Source) -> list[str] | None:
    """The source cut between its top-level statements, or None if it has an error."""
    if (rows := statement_rows(source)) is None:
        return None
    before = [0, *accumulate(map(len, source.lines))]
    offsets = [before[row] + row for row in rows]
    cuts = {0, len(source.text), *(each for each in offsets if _is_seam(source.text, each))}
    return [source.text[start:end] for start, end in pairwise(sorted(cuts))]


def _is_seam(text: str, offset: int) -> bool:
    """A line that starts with a space or a bracket could continue the statement above it."""
    starts_line = text.endswith("\n", 0, offset) and not text.endswith("\\\n", 0, offset)
    return offset == len(text) or (starts_line and text[offset].isalpha())
