"""Adds markers to files and removes them, leaving every other byte unchanged."""

import re

from coase.design.markers import Breaking, MegafileFlag, markers_in
from coase.records.text import Decoded, decode, printable
from coase.syntax.comments import Comments
from coase.syntax.source import Source, TextPosition
from coase.syntax.styles import style_for

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Lines that lose their meaning unless they come first.
_PREAMBLE = re.compile(
    r"#!(?!\[)|<\?(?:php|xml)|@charset|(?i:<!doctype)|#.*coding[:=]|#\s*(?:syntax|escape|check)="
)
# Text that would close the comment, continue it on the next line, or be read as a marker or an
# encoding declaration.
_UNSAFE_IN_COMMENT = re.compile(
    r"\\|@(?=\w)|(?<=[*?#-])(?=[/>)}-])|(?<=/)(?=\*)|(?<=coding)(?=[:=])"
)


def with_megafile_flag(path: str, content: bytes, reason: str) -> bytes | None:
    """Returns the file with a flag at the top, or None if no comment can go there."""
    if _flags(path, content):
        return content
    decoded = decode(content)
    if decoded is None:
        return None
    source = Source(path, decoded.text)
    style = style_for(path, source.language)
    if style is None:
        return None
    opener, closer = style.blocks[0] if style.blocks else ("", "")
    if style.prefixes and opener != "<!--":
        opener, closer = style.prefixes[0], ""
    words = " ".join(_UNSAFE_IN_COMMENT.sub(" ", printable(reason)).split())
    flag = f"{opener} @megafile: {words} {closer}".rstrip() + decoded.newline
    lines = _LINE.findall(decoded.text)
    row = _preamble_length(path, source.lines)
    head = "".join(lines[:row])
    if head and not head.endswith(("\n", "\r")):
        head += decoded.newline
    flagged = encode_with_escapes(decoded, head + flag + "".join(lines[row:]))
    return flagged if _flags(path, flagged) else None


def without_megafile_flag(path: str, content: bytes) -> bytes:
    for flag in reversed(_flags(path, content)):
        content = without_marker(path, content, flag)
    return content


def without_marker(path: str, content: bytes, marker: Breaking | MegafileFlag) -> bytes:
    """Returns the file without the marker, and without its comment if nothing else is in it."""
    decoded = decode(content)
    if decoded is None:
        return content
    start, end = _range_to_remove(Source(path, decoded.text), marker)
    lines = _LINE.findall(decoded.text)
    head, tail = lines[start.row][: start.column], lines[end.row][end.column :]
    if not tail.strip():
        head, tail = (head.rstrip(), tail.lstrip(" \t")) if head.strip() else ("", "")
    return decoded.encode("".join([*lines[: start.row], head, tail, *lines[end.row + 1 :]]))


def encode_with_escapes(decoded: Decoded, text: str) -> bytes:
    """Encodes text in a file's own encoding, escaping characters that the encoding lacks."""
    return decoded.encode(text, "backslashreplace")


def _flags(path: str, content: bytes) -> list[MegafileFlag]:
    return [marker for marker in markers_in(path, content) if isinstance(marker, MegafileFlag)]


def _preamble_length(path: str, lines: list[str]) -> int:
    if path.lower().endswith(".md") and lines[0] == "---" and "---" in lines[1:]:
        return lines.index("---", 1) + 1
    return next((row for row, line in enumerate(lines) if not _PREAMBLE.match(line)), len(lines))


def _range_to_remove(
    source: Source, marker: Breaking | MegafileFlag
) -> tuple[TextPosition, TextPosition]:
    """Returns the marker's range, plus any comment punctuation that it alone needed."""
    start = TextPosition(marker.line - 1, marker.column - 1)
    first_line_end = TextPosition(start.row, start.column + marker.length)
    end = marker.end if isinstance(marker, Breaking) else first_line_end
    comment = Comments(source).at(start)
    if comment is None or comment.is_docstring:  # A docstring may be all of a function's body.
        return start, end
    last = max(end, comment.end)
    if not re.search(r"\w", source.between(comment.start, start) + source.between(end, last)):
        return comment.start, last
    if comment.start.row < start.row and end.row < comment.end.row:
        decoration = source.lines[start.row][: start.column]
        return (start if re.search(r"\w", decoration) else TextPosition(start.row, 0)), end
    return start, end
