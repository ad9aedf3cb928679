"""Formats unified diffs, as `git diff` prints them."""

import re

import pygit2

from coase.git.snapshot import CommitSnapshot
from coase.records.files import SUBMODULE, Edits, File

_BODY = re.compile(rb"^(?:--- |Binary files )", re.MULTILINE)


def patch(base: CommitSnapshot, edits: Edits) -> str:
    pieces = [_file_patch(path, base.file(path), edits[path]) for path in sorted(edits)]
    return b"".join(pieces).decode(errors="replace")


def changed_lines(old: File, new: File) -> list[tuple[int, int]]:
    """The first and last line of each changed range in `new`. Nearby ranges are joined."""
    hunks = pygit2.Patch.create_from(old.content, new.content, context_lines=0, interhunk_lines=20)
    spans = ((max(each.new_start, 1), each.new_lines) for each in hunks.hunks)
    return [(first, first + max(length - 1, 0)) for first, length in spans]


def _file_patch(path: str, old: File | None, new: File | None) -> bytes:
    if old == new:
        return b""
    name = path.encode(errors="replace").decode()
    # libgit2 borrows these until the text is made.
    before, after = _diff_content(old), _diff_content(new)
    text = pygit2.Patch.create_from(before, after, old_as_path=name, new_as_path=name).data
    # libgit2 is given contents alone, so the modes in its header are not the files'.
    title = text.partition(b"\n")[0] or f"diff --git a/{name} b/{name}".encode()
    body = _BODY.search(text)
    return title + b"\n" + _mode_lines(old, new) + (text[body.start() :] if body else b"")


def _diff_content(file: File | None) -> bytes | None:
    if file and file.mode == SUBMODULE:
        return b"Subproject commit %b\n" % file.content
    return file.content if file else None


def _mode_lines(old: File | None, new: File | None) -> bytes:
    if old and new:
        return b"old mode %o\nnew mode %o\n" % (old.mode, new.mode) if old.mode != new.mode else b""
    if old:
        return b"deleted file mode %o\n" % old.mode
    return b"new file mode %o\n" % new.mode if new else b""
