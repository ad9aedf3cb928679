"""Decides which new files in a checkout are ignored instead of collected."""

import posixpath
from collections.abc import Callable

from coase.checkouts.ecosystems.registry import ECOSYSTEMS, ENVIRONMENT_MARKERS
from coase.records.files import File
from coase.workspace.ignores import IgnoreRules, TreeIgnores

ALWAYS_IGNORED = [pattern for each in ECOSYSTEMS for pattern in each.always_ignored]
"""Ignored in every project, unless its own .gitignore says otherwise."""

_DEFAULT_RULES = IgnoreRules(ALWAYS_IGNORED)
_CACHE_MARKERS = ("CACHEDIR.TAG", *ENVIRONMENT_MARKERS)


def is_rule_file(path: str) -> bool:
    return posixpath.basename(path) in (".gitignore", *_CACHE_MARKERS)


class CheckoutIgnores(TreeIgnores):
    """Git's ignore rules, with the build output, caches and environments of every ecosystem."""

    def __init__(self, read: Callable[[str], File | None]) -> None:
        super().__init__(read, _DEFAULT_RULES, _CACHE_MARKERS)


def is_build_output(path: str) -> bool:
    """Whether a file of this name is ignored in every project."""
    return _DEFAULT_RULES.is_ignored(path, posixpath.basename(path))
