"""What a change adds to the content of its files. None of it depends on the tip."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from coase.design.markers import Marker, markers_in
from coase.records.files import EXECUTABLE, REGULAR
from coase.syntax.errors import syntax_errors
from coase.trunk.draft import Draft
from coase.trunk.renames import renamed_to
from coase.trunk.secrets import Secrets

MAX_FILE_BYTES = 10 * 1024 * 1024
_MOST_ISSUES = 5
_FILE_MODES = (REGULAR, EXECUTABLE)
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Reading:
    """The faults that a change adds, and the markers in its files before and after."""

    faults: list[str]
    old_markers: list[Marker]
    new_markers: dict[str, list[Marker]]


def read(draft: Draft, secrets: Secrets) -> Reading:
    """Parses every changed file, so it belongs in a thread."""
    old = _contents(Draft(draft.base), draft)
    new = _contents(draft, draft)
    faults: list[str] = []
    markers: dict[str, list[Marker]] = {}
    for path, content in new.items():
        before = old[path] if path in old else old.get(_origin(draft, path), b"")
        if len(content) > MAX_FILE_BYTES:
            faults += _oversize(path, before, content)
            continue
        # A syntax error quotes its line, so it is not reported while the file holds a secret.
        leaks = list(_secrets(path, list(old.values()), content, secrets))
        if leaks or draft.mode(path) not in _FILE_MODES:
            faults += leaks
            continue
        faults += list(_conflict_markers(path, before, content)) or _syntax(path, before, content)
        markers[path] = markers_in(path, content)
    return Reading(faults, [each for path in old for each in markers_in(path, old[path])], markers)


def _contents(side: Draft, change: Draft) -> dict[str, bytes]:
    files = {path: side.file(path) for path in change.edits}
    return {path: file.content for path, file in files.items() if file}


def _origin(draft: Draft, path: str) -> str:
    """The deleted file that a new one continues, whose faults are not this change's."""
    deleted = [each for each, file in draft.edits.items() if file is None]
    candidates = {each: file for each in deleted if (file := draft.base.file(each))}
    file = draft.edits[path]
    return (renamed_to(path, file, candidates) if file else None) or path


def _oversize(path: str, old: bytes, new: bytes) -> Iterator[str]:
    if len(old) <= MAX_FILE_BYTES:
        yield (
            f"{path}: {len(new):,} bytes is over the limit of {MAX_FILE_BYTES:,}. If a command "
            "made it, delete it and list it in .gitignore."
        )


def _secrets(path: str, old: list[bytes], new: bytes, secrets: Secrets) -> Iterator[str]:
    for kind, value in secrets.find(new):
        if not any(value in content for content in old):
            yield (
                f"{path}:{_line(new, new.index(value))}: this looks like {kind}. Remove it and "
                "read it from the environment. A test can use a value with EXAMPLE in it."
            )


def _conflict_markers(path: str, old: bytes, new: bytes) -> Iterator[str]:
    if b"<<<<<<<" in new or b">>>>>>>" in new:
        found = list(_CONFLICT_MARKER.finditer(new))
        if len(found) > len(_CONFLICT_MARKER.findall(old)):
            yield (
                f"{path}:{_line(new, found[0].start())}: this is a conflict marker. Keep the right "
                "lines and remove the markers. If one is meant as text, indent it."
            )


def _syntax(path: str, old: bytes, new: bytes) -> Iterator[str]:
    if not (issues := syntax_errors(path, new)):
        return
    # Errors are counted, since an edit can change how a parser describes one that was there.
    known = Counter(issue.message for issue in syntax_errors(path, old)) if old else Counter()
    if len(issues) > known.total():
        added = [issue for issue in issues if issue.message not in known] or issues
        for issue in added[:_MOST_ISSUES]:
            yield f"{path}:{issue.line}:{issue.column}: syntax error: {issue.message}. Correct it."


def _line(content: bytes, offset: int) -> int:
    return content.count(b"\n", 0, offset) + 1
