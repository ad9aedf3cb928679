"""Which new files in a checkout are nobody's work."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Callable

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from coase.records.files import File

LITTER = b"""\
.venv
node_modules
__pycache__/
*.py[co]
*.egg-info/
.coverage
.coverage.*
.gradle/
.hypothesis/
.mypy_cache/
.nox/
.pdm-python
.pytest_cache/
.ruff_cache/
.tox/
*.class
*.o
*.tsbuildinfo
a.out
.DS_Store
"""
"""Ignored in every project, unless its own .gitignore says otherwise."""

_CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


def is_rule_file(path: str) -> bool:
    return posixpath.basename(path) in (".gitignore", *_CACHE_MARKS)


class Ignores:
    """Git's rules, as the files stand at one moment."""

    def __init__(self, read: Callable[[str], File | None]) -> None:
        self._read = read
        self._rules: dict[str, GitIgnoreSpec] = {}
        self._folders = {"": False}

    def file(self, path: str) -> bool:
        return self.folder(posixpath.dirname(path)) or self._matches(path, "")

    def folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = (
                self.folder(posixpath.dirname(path))
                or self._matches(path, "/")
                or any(self._read(f"{path}/{mark}") for mark in _CACHE_MARKS)
            )
        return self._folders[path]

    def _matches(self, path: str, suffix: str) -> bool:
        folder = path
        while folder:  # The nearest .gitignore that has an opinion decides.
            folder = posixpath.dirname(folder)
            verdict = self._rules_in(folder).check_file(path[len(folder) :].lstrip("/") + suffix)
            if verdict.include is not None:
                return verdict.include
        return _parse(LITTER).match_file(path + suffix)

    def _rules_in(self, folder: str) -> GitIgnoreSpec:
        if folder not in self._rules:
            file = self._read(posixpath.join(folder, ".gitignore"))
            self._rules[folder] = _parse(file.content if file else b"")
        return self._rules[folder]


@functools.lru_cache(maxsize=256)
def _parse(content: bytes) -> GitIgnoreSpec:
    patterns: list[GitIgnoreSpecPattern] = []
    for line in content.decode("utf-8-sig", "surrogateescape").splitlines():
        with contextlib.suppress(ValueError, re.error):  # Git skips a line that it cannot read.
            patterns.append(GitIgnoreSpecPattern(line))
    return GitIgnoreSpec(patterns)
