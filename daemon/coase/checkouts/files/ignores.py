"""Decides which new files in a checkout are ignored instead of collected."""

import functools
import posixpath
from collections.abc import Callable

from coase.checkouts.ecosystems.registry import ECOSYSTEMS, ENVIRONMENT_MARKERS
from coase.records.files import File
from coase.workspace.ignores import IgnoreRules

ALWAYS_IGNORED = [pattern for each in ECOSYSTEMS for pattern in each.always_ignored]
"""Ignored in every project, unless its own .gitignore says otherwise."""

_DEFAULT_RULES = IgnoreRules(ALWAYS_IGNORED)
_CACHE_MARKERS = ("CACHEDIR.TAG", *ENVIRONMENT_MARKERS)


def is_rule_file(path: str) -> bool:
    return posixpath.basename(path) in (".gitignore", *_CACHE_MARKERS)


class CheckoutIgnores:
    """Applies git's ignore rules, and caches them: create a new one after files change."""

    def __init__(self, read: Callable[[str], File | None]) -> None:
        self._read = read
        self._rules: dict[str, IgnoreRules] = {}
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
        folder, name = posixpath.split(path)
        return self._rules_in(folder).is_ignored(path + suffix, name + suffix)

    def _rules_in(self, folder: str) -> IgnoreRules:
        if folder not in self._rules:
            inherited = self._rules_in(posixpath.dirname(folder)) if folder else _DEFAULT_RULES
            file = self._read(posixpath.join(folder, ".gitignore"))
            self._rules[folder] = _parse(file.content, folder, inherited) if file else inherited
        return self._rules[folder]


@functools.lru_cache(maxsize=256)
def _parse(content: bytes, folder: str, inherited: IgnoreRules) -> IgnoreRules:
    lines = content.decode("utf-8-sig", "surrogateescape").splitlines()
    return IgnoreRules(lines, folder and folder + "/", inherited)
