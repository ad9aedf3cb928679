"""Detects changes that make existing tests easier to pass, so that they can be reported."""

import re

from coase.records.files import content_of
from coase.records.paths import is_test_path
from coase.records.text import count, text_of
from coase.trunk.draft import Draft

_TEST_NAME = re.compile(
    r"""\b(?:def|func|function|void|fun)\s+(test\w*)|\b(?:it|test)\s*\(\s*["'`]([^\n]+?)["'`]"""
    r"|(?:#\[(?:\w+::)?test\]|@Test|\[(?:Fact|Test)\])[^(]*?(\w+)\s*\(",
    re.IGNORECASE,
)
_SKIP = re.compile(
    r"\.(skip\w*|xfail|Skip\w*|todo|only)\b|@(skip\w*|Disabled|Ignore)|#\[ignore|\bx(it|describe)\("
)
_ASSERTION = re.compile(
    r"\b(assert|expect|raises|should|require\.|t\.(Error|Fatal))", re.IGNORECASE
)


def weakened_tests(draft: Draft) -> list[str]:
    """One sentence for each existing test file that the draft deletes, skips in or loosens."""
    texts = {path: text_of(content_of(file)) for path, file in draft.edits.items()}
    elsewhere = {name for text in texts.values() for name in _test_names(text)}
    notes = []
    for path, file in draft.edits.items():
        old, new = text_of(content_of(draft.base.file(path))), texts[path]
        if not old or not (is_test_path(path) or "#[test]" in old):
            continue
        if file is None:
            notes.append(f"{path}: the test file was deleted.")
        elif changes := _changes(old, new, elsewhere):
            notes.append(f"{path}: {'; '.join(changes)}.")
    return notes


def _changes(old: str, new: str, elsewhere: set[str]) -> list[str]:
    changes = []
    if gone := sorted(_test_names(old) - elsewhere):
        changes.append(f"removed {', '.join(gone[:10])}")
    if len(_SKIP.findall(new)) > len(_SKIP.findall(old)):
        changes.append("tests are newly skipped")
    kept = _normalised(new)
    lines = (line for line in old.splitlines() if _ASSERTION.search(line))
    if lost := sum(_normalised(line) not in kept for line in lines):
        changes.append(f"{count(lost, 'assertion')} changed or removed")
    return changes


def _test_names(text: str) -> set[str]:
    return {"".join(groups) for groups in _TEST_NAME.findall(text)}


def _normalised(text: str) -> str:
    """The text without comment lines, whitespace and quotes, which a formatter may change."""
    code = (line for line in text.splitlines() if not line.lstrip().startswith(("#", "//")))
    return "".join(re.sub(r"[\s'\"]", "", line) + "\n" for line in code)
