"""The daemon's way to parse a file. No parser's failure reaches the caller.

A grammar is native code, and runs in a child process. If it fails, the file counts as having
nothing to find in it, and as impossible to merge.
"""

import logging
import re
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from coase.design import marker_edits, markers
from coase.syntax import errors, outline
from coase.syntax.isolation import isolated
from coase.syntax.languages import language_for
from coase.syntax.merging import files
from coase.syntax.source import Source

log = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_SHEBANG = re.compile(
    rb"[\0\xbb\xbf\xef\xfe\xff]*#\0*!"
)  # In any encoding, after any byte order mark.


def syntax_errors(path: str, content: bytes) -> list[errors.SyntaxIssue]:
    return try_parse(errors.syntax_errors, path, content) or []


def markers_in(path: str, content: bytes) -> list[markers.Marker]:
    if not markers.may_hold_markers(content):
        return []
    return try_parse(markers.markers_in, path, content) or []


def markers_of(source: Source) -> list[markers.Marker]:
    return markers_in(source.path, source.text.encode(errors="replace"))


def parse_outline(path: str, content: bytes) -> list[outline.Definition]:
    return try_parse(outline.outline, path, content) or []


def merge_file(
    path: str, base: bytes, ours: bytes, theirs: bytes
) -> files.Merged | files.FileConflict:
    merged = try_parse(_merge_file, path, ours, base, theirs)
    return merged or files.FileConflict(None, "the parser crashed or hung on it")


def with_megafile_flag(path: str, content: bytes, reason: str) -> bytes | None:
    return try_parse(marker_edits.with_megafile_flag, path, content, reason)


def without_megafile_flag(path: str, content: bytes) -> bytes:
    unflagged = try_parse(marker_edits.without_megafile_flag, path, content)
    return content if unflagged is None else unflagged


def try_parse(
    function: Callable[[str, bytes, *Arguments], T], path: str, content: bytes, *more: *Arguments
) -> T | None:
    """The function's result for a file, or None if it fails in any way."""
    try:
        if language_for(path) or _SHEBANG.match(content):
            return isolated(function, path, content, *more, size=len(content))
        return function(path, content, *more)
    except Exception:
        log.exception("Parsing %s failed.", path)
        return None


def _merge_file(
    path: str, ours: bytes, base: bytes, theirs: bytes
) -> files.Merged | files.FileConflict:
    """Takes our side first, since its shebang decides the language."""
    return files.merge_file(path, base, ours, theirs)
