"""Decides which new files in a checkout are ignored instead of collected."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Callable

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from coase.checkouts.ecosystems.registry import ECOSYSTEMS, ENVIRONMENT_MARKERS
from coase.records.files import File

ALWAYS_IGNORED = "".join(
    f"{line}\n" for each in ECOSYSTEMS for line in each.always_ignored
).encode()
"""Ignored in every project, unless its own .gitignore says otherwise."""

_CACHE_MARKERS = ("CACHEDIR.TAG", *ENVIRONMENT_MARKERS)


def is_rule_file(path: str) -> bool:
    return posixpath.basename(path) in (".gitignore", *_CACHE_MARKERS)


class CheckoutIgnores:
    """Applies git's ignore rules, and caches them: create a new one after files change."""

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
                or any(self._read(f"{path}/{mark}") for mark in _CACHE_MARKERS)
            )
        return self._folders[path]

    def _matches(self, path: str, suffix: str) -> bool:
        folder = path
        while folder:  # The nearest .gitignore with a matching rule decides.
            folder = posixpath.dirname(folder)
            verdict = self._rules_in(folder).check_file(path[len(folder) :].lstrip("/") + suffix)
            if verdict.include is not None:
                return verdict.include
        return _parse(ALWAYS_IGNORED).match_file(path + suffix)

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
