"""Reads from the source what a change does to existing tests, so that it can be reported."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from posixpath import basename

from coase.git.snapshot import CommitSnapshot
from coase.records.files import content_of
from coase.records.paths import is_test_path
from coase.records.text import count, first_few, text_of
from coase.records.verdicts import Caveat
from coase.swarm.verifying.comparison import SourceChanges
from coase.swarm.verifying.runner_settings import (
    changed_runner_settings,
    files_named_in_new_settings,
    may_hold_settings,
)
from coase.trunk.draft import Draft

_TEST_NAME = re.compile(
    r"""\b(?:def|func|function|void|fun)\s+(test\w*)"""
    r"""|(?<![\w.])(?:it|test)\s*\(\s*["'`]([^\n]+?)["'`]\s*,"""
    r"|(?:#\[(?:\w+::)?test\]|@Test\b|\[(?:Fact|Test)\])[^(]*?(\w+)(?=\s*\()"
    r"|\badd_test\s*\(\s*(?:NAME\s+)?([\w.-]+)",
    re.IGNORECASE,
)
_INLINE_TESTS = re.compile(r"#\[(cfg\(test\)|(\w+::)?test)\]")
_TEST_ONLY_DECLARATION = re.compile(r"#\[cfg\(test\)\]\s*(?:use [^;]*|[^{;]*);")
_CMAKE_TESTS = re.compile(r"\badd_test\s*\([^)]*\)", re.IGNORECASE)
_SKIP = re.compile(
    r"\.(skip\w*|xfail|Skip\w*|todo|only|importorskip)\b|\bx(it|describe)\(|\b(skip|todo): *true"
    r"|@(\w+\.)*(skip\w*|Disabled|Ignore|expectedFailure)|#\[(ignore|should_panic)"
)
_ASSERTION = re.compile(
    r"\b(assert|expect|raises|should|require\.|t\.(Error|Fatal))", re.IGNORECASE
)
_ESCAPE = re.compile(r"\b(return|except|catch|suppress)\b")
_DECLARATION = re.compile(
    r"\s*((public )?(import|from|use|package|class|mod|describe)\b|.*\brequire\()"
)


@dataclass(frozen=True)
class _Edit:
    path: str
    old: str  # Only the part of the file that holds tests.
    new: str
    deleted: bool

    @property
    def adds_skips(self) -> bool:
        return len(_SKIP.findall(self.new)) > len(_SKIP.findall(self.old))


class EditsToTests:
    """The edits that a draft makes to tests. What only moves between files counts as kept."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._edits = [
            _Edit(path, _tests_in(path, draft.base), _tests_in(path, draft), not file)
            for path, file in draft.edits.items()
        ]
        old = [each.old for each in self._edits if each.old]
        new = [each.new for each in self._edits] if old else []
        self._before = dict(test for text in old for test in _bodies(text))
        self._after = dict(test for text in new for test in _bodies(text))
        self._lost = _count_lines(old) - _count_lines(new)
        self._kept = "".join(_normalised(text) for text in new).replace("\n", "")
        added = {body: name for name, body in self._after.items() if name not in self._before}
        gone = {name: body for name, body in self._before.items() if name not in self._after}
        self._renamed = {name: added.pop(body) for name, body in gone.items() if body in added}

    @property
    def source_changes(self) -> SourceChanges:
        removed = (f"{each.path}::{name}" for each in self._edits for name in self._removed(each))
        skipping = (each.path for each in self._edits if each.adds_skips)
        suspect = (
            f"{path}::{name}"
            for path in (*skipping, *files_named_in_new_settings(self._draft))
            for name, _ in _bodies(_tests_in(path, self._draft.base))
            if name not in self._renamed
        )
        renamed = self._renamed | self._renamed_files()
        return SourceChanges(renamed, frozenset(removed), frozenset(suspect))

    @property
    def weakened(self) -> dict[str, str]:
        """What was done to each existing test file that may now be easier to pass."""
        found = {each: "; ".join(self._changes(each)) for each in self._edits if each.old}
        return {
            each.path: "the test file was deleted" if each.deleted else changes
            for each, changes in found.items()
            if changes
        }

    def _renamed_files(self) -> dict[str, str]:
        added = {each.new: basename(each.path) for each in self._edits if each.new and not each.old}
        gone = (each for each in self._edits if each.deleted and each.old in added)
        return {basename(each.path): added[each.old] for each in gone}

    def _removed(self, edit: _Edit) -> list[str]:
        names = (name for name, _ in _bodies(edit.old))
        return [name for name in names if name not in self._after and name not in self._renamed]

    def _changes(self, edit: _Edit) -> Iterator[str]:
        if removed := self._removed(edit):
            yield f"removed {first_few(removed, 10)}"
        if edit.adds_skips:
            yield "tests are newly skipped"
        bodies = ((name, old, self._after.get(name, "")) for name, old in _bodies(edit.old))
        if escaping := [n for n, old, new in bodies if _escapes(new) > _escapes(old)]:
            yield f"{first_few(escaping)} can now end early or catch errors"
        lost = [line for line in edit.old.splitlines() if self._lost[_normalised(line)]]
        if assertions := sum(map(bool, map(_ASSERTION.search, lost))):
            yield f"{count(assertions, 'assertion')} changed or removed"
        elif not removed and (others := sum(map(self._is_lost_content, lost))):
            yield f"{count(others, 'line')} changed or removed"

    def _is_lost_content(self, line: str) -> bool:
        """Whether a line that is gone was more than a name, an import or a different wrapping."""
        declares = _DECLARATION.match(line) or any(name in line for name in self._renamed)
        return not declares and _normalised(line).strip() not in self._kept


def weakened_tests(draft: Draft) -> list[str]:
    """One sentence for each file in which the draft makes existing tests easier to pass."""
    notes = dict.fromkeys(changed_runner_settings(draft), "it changes how tests are run")
    return [f"{path}: {what}." for path, what in (EditsToTests(draft).weakened | notes).items()]


def edit_caveats(
    base: CommitSnapshot, tip: Draft, paths: Iterable[str], check: str
) -> tuple[Caveat, ...]:
    """The same as `weakened_tests`, for what a run with this check has done to these paths."""
    read = (
        path for path in sorted(paths) if _may_hold_tests(path) or may_hold_settings(path, check)
    )
    draft = Draft(base, {path: tip.file(path) for path in read})
    settings = changed_runner_settings(draft, check)
    altered = (each for each in EditsToTests(draft).weakened.items() if each[0] not in settings)
    return (
        *([Caveat(kind="runner_configuration", names=tuple(settings))] if settings else []),
        *(Caveat(kind="altered_tests", names=(path,), detail=what) for path, what in altered),
    )


def _may_hold_tests(path: str) -> bool:
    return is_test_path(path) or path.endswith((".rs", "CMakeLists.txt"))


def _tests_in(path: str, files: Draft | CommitSnapshot) -> str:
    if not _may_hold_tests(path):
        return ""
    text = text_of(content_of(files.file(path)))
    if is_test_path(path):
        return text
    if not path.endswith(".rs"):
        return "\n".join(_CMAKE_TESTS.findall(text))
    # The tests end the file, but a line such as `#[cfg(test)] mod tests;` may stand above its code.
    declarations, rest = _TEST_ONLY_DECLARATION.findall(text), _TEST_ONLY_DECLARATION.sub("", text)
    tests = [rest[start.start() :]] if (start := _INLINE_TESTS.search(rest)) else []
    return "\n".join([*declarations, *tests])


def _bodies(text: str) -> Iterator[tuple[str, str]]:
    """Each test's name, and the lines after it that are indented further."""
    for found in _TEST_NAME.finditer(text):
        header = text[text.rfind("\n", 0, found.end()) + 1 : found.end()]
        indent = header[: len(header) - len(header.lstrip())]
        inside = re.compile(rf".*(\n({indent}[ \t)].*|[ \t\r]*$))*", re.MULTILINE)
        body = inside.match(text, found.end())
        assert body
        lines = takewhile(lambda line: not _TEST_NAME.search(line), body[0].splitlines())
        words = re.findall(r"\w+|[^\w\s'\",]", _without_comments("\n".join(lines)))
        yield "".join(found.groups("")), " ".join(word for word in words if word != "self")


def _escapes(body: str) -> int:
    return len(_ESCAPE.findall(body))


def _count_lines(texts: list[str]) -> Counter[str]:
    lines = (_normalised(line) for text in texts for line in text.splitlines())
    return Counter(line for line in lines if line.strip())


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*(#(?!\[)|//).*", "", text)


def _normalised(text: str) -> str:
    """The text without comment lines, or the spaces and marks that a formatter may change."""
    return re.sub(r"[^\S\n]|['\",;]", "", _without_comments(text))
