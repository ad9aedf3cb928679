"""Parses the markers in a file's comments: citations, breakage notices and megafile flags."""

import codecs
import re
from dataclasses import dataclass
from typing import TypeAlias

from coase.syntax.comments import Comment, Comments
from coase.syntax.source import Source, TextPosition

ID_PATTERN = r"\w[\w.+-]*"

_KEYWORD = re.compile(r"@(?:design|breaking|megafile)(?![\w/-]|\.\w)")
_PLAIN = re.compile(r"ADR-[0-9]{1,5}(?!\w)")
# Two patterns, because a search is many times faster if the first character is fixed.
_KEYWORD_BYTES, _PLAIN_BYTES = (re.compile(each.pattern.encode()) for each in (_KEYWORD, _PLAIN))
_DESIGN = re.compile(rf"@design\(\s*({ID_PATTERN})(?:[\s,]+[vV]([1-9][0-9]{{0,8}}))?\s*\)")
_BREAKING = re.compile(rf"@breaking\(\s*({ID_PATTERN})\s*\)\s*:?")
_MEGAFILE = re.compile(r"@megafile(?!\()\s*:?")
# A keyword without brackets is a typo at the start of a comment, and just a word in a sentence.
_BRACKETED = re.compile(r"@\w+\(|@megafile:")
_UNBRACKETED = re.compile(rf"@design\W*(?:{ID_PATTERN}(?:\s+v?\d+)?\W*)?$|@breaking|@megafile")
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True, slots=True)
class Citation:
    """`@design(id vN)`, or a plain `ADR-7`. Lines and columns count from 1, in characters."""

    id: str
    version: int
    line: int
    column: int
    length: int
    id_column: int
    plain: bool = False


@dataclass(frozen=True, slots=True)
class Breaking:
    """`@breaking(id): reason`. The reason runs to the end of its paragraph."""

    id: str
    reason: str
    line: int
    column: int
    length: int
    end: TextPosition
    """Where the reason ends."""
    in_docstring: bool = False


@dataclass(frozen=True, slots=True)
class MegafileFlag:
    """`@megafile: reason`. The reason ends with the line."""

    reason: str
    line: int
    column: int
    length: int


@dataclass(frozen=True, slots=True)
class MalformedMarker:
    problem: str
    line: int
    column: int
    length: int


Marker: TypeAlias = Citation | Breaking | MegafileFlag | MalformedMarker


def may_hold_markers(content: bytes) -> bool:
    """A cheap filter that rules out most files without decoding or parsing them."""
    has_keyword = b"@" in content and _KEYWORD_BYTES.search(content)
    return bool(has_keyword or _PLAIN_BYTES.search(content)) or content.startswith(_WIDE_BOMS)


def markers_in(path: str, content: bytes) -> list[Marker]:
    source = Source.of(path, content) if may_hold_markers(content) else None
    return markers_of(source) if source else []


def marker_offsets(text: str) -> list[int]:
    """Returns the offsets of possible markers, without checking that they are in comments."""
    return sorted(found.start() for each in (_KEYWORD, _PLAIN) for found in each.finditer(text))


def markers_of(source: Source) -> list[Marker]:
    """Returns the markers in comments and Python docstrings, in order."""
    comments = Comments(source)
    markers: list[Marker] = []
    for position in source.positions_of(marker_offsets(source.text)):
        comment = comments.at(position)
        marker = _MarkerParser(source, comments, comment, position).read() if comment else None
        if marker and not (markers and _is_part_of(marker, markers[-1])):
            markers.append(marker)
    return markers


def _is_part_of(marker: Marker, earlier: Marker) -> bool:
    """Whether this is the `ADR-7` of `@design(ADR-7)`."""
    inside = marker.line == earlier.line and marker.column < earlier.column + earlier.length
    return inside and isinstance(earlier, Citation)


@dataclass(eq=False)
class _MarkerParser:
    """Parses the marker, if any, that starts at one position in a comment."""

    _source: Source
    _comments: Comments
    _comment: Comment
    _position: TextPosition

    def __post_init__(self) -> None:
        row, column = self._position
        start, end = _text_columns(self._source, self._comment, row)
        self._before = self._source.lines[row][start:column]
        self._text = self._source.lines[row][column:end].rstrip()
        self._start = (row + 1, column + 1)  # Line and column, from 1.

    def read(self) -> Marker | None:
        # A marker between backticks is only being mentioned.
        is_quoted = len(re.findall("`+", self._before)) % 2 == 1 and "`" in self._text
        if is_quoted or self._before[-1:].isalnum():
            return None
        if plain := _PLAIN.match(self._text):
            return Citation(plain[0], 1, *self._start, plain.end(), self._start[1], plain=True)
        opens_comment = not any(character.isalnum() for character in self._before)
        if not (_BRACKETED.match(self._text) or (opens_comment and _UNBRACKETED.match(self._text))):
            return None
        if self._text.startswith("@design"):
            return self._citation()
        return self._breaking() if self._text.startswith("@breaking") else self._flag()

    def _citation(self) -> Citation | MalformedMarker:
        found = _DESIGN.match(self._text)
        if found is None:
            return self._malformed("Write a citation as `@design(id v1)`.")
        id_column = self._start[1] + found.start(1)
        return Citation(found[1], int(found[2] or 1), *self._start, found.end(), id_column)

    def _flag(self) -> MegafileFlag | MalformedMarker:
        found = _MEGAFILE.match(self._text)
        if found is None:
            return self._malformed("Write a flag as `@megafile: reason`.")
        return MegafileFlag(self._text[found.end() :].strip(), *self._start, len(self._text))

    def _breaking(self) -> Breaking | MalformedMarker:
        found = _BREAKING.match(self._text)
        if found is None:
            return self._malformed("Write a breakage as `@breaking(id): why, and how to adapt`.")
        later_lines, end = self._rest_of_paragraph()
        reason = " ".join([self._text[found.end() :], *later_lines]).strip()
        if not any(character.isalnum() for character in reason):
            advice = f"Write `@breaking({found[1]}): why, and how to adapt`."
            return self._malformed(f"This breakage gives no reason. {advice}")
        return Breaking(
            found[1], reason, *self._start, len(self._text), end, self._comment.is_docstring
        )

    def _rest_of_paragraph(self) -> tuple[list[str], TextPosition]:
        lines = []
        end = TextPosition(self._position.row, self._position.column + len(self._text))
        while comment := self._continuation(end.row + 1):
            start, stop = _text_columns(self._source, comment, end.row + 1)
            line = self._source.lines[end.row + 1][start:stop].rstrip()
            words = (line.lstrip().removeprefix("*") if comment.closer == "*/" else line).strip()
            if not words or words.startswith("@"):
                break
            lines.append(words)
            end = TextPosition(end.row + 1, start + len(line))
        return lines, end

    def _continuation(self, row: int) -> Comment | None:
        """Returns the comment on a later row, if it is this comment or is aligned under it."""
        if self._comment.closer:
            return self._comment if row <= self._comment.end.row else None
        column = self._comment.start.column
        if row >= len(self._source.lines) or self._source.lines[row][:column].strip():
            return None
        below = self._comments.at(TextPosition(row, column))
        lined_up = below and below.start == (row, column) and below.opener == self._comment.opener
        return below if lined_up else None

    def _malformed(self, problem: str) -> MalformedMarker:
        return MalformedMarker(problem, *self._start, self._text.find(")") + 1 or len(self._text))


def _text_columns(source: Source, comment: Comment, row: int) -> tuple[int, int]:
    """Returns the columns of a row that are in the comment, without its opener and closer."""
    line = source.lines[row]
    start = comment.start.column + len(comment.opener) if row == comment.start.row else 0
    if row < comment.end.row:
        return start, len(line)
    return start, len(line[: comment.end.column].removesuffix(comment.closer))
