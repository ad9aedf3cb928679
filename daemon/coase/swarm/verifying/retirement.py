"""Turns the names that a planner or the user gives into the tests to retire."""

import re
from collections.abc import Collection, Iterable

from coase.records.errors import did_you_mean

_FILE_SUFFIX = re.compile(r"\.(py|rs|go|java|kt)$")  # These runners name a module, not its file.


def select_tests(patterns: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """The tests that have each name, or have it as a part, such as their file or class.

    Raises `ValueError` for a name that selects nothing.
    """
    selected: set[str] = set()
    for pattern in patterns:
        if not (found := _select(pattern, known)):
            hint = did_you_mean(pattern, known) or " Give a test's own name, or its file or class."
            raise ValueError(f"The run's check has no test `{pattern}`.{hint}")
        selected.update(found)
    if not selected:
        raise ValueError("Name at least one test.")
    return tuple(sorted(selected))


def _select(pattern: str, known: Collection[str]) -> list[str]:
    if pattern in known:
        return [pattern]
    path, separator, rest = pattern.partition("::")
    module = _FILE_SUFFIX.sub("", path) + separator + rest
    return [name for name in known if _mentions(name, pattern) or _mentions(name, module)]


def _mentions(name: str, part: str) -> bool:
    """Whether a test's name has this part in it, as whole words with any punctuation between."""
    words = re.findall(r"\w+", part)
    return bool(words) and f" {' '.join(words)} " in " ".join(["", *re.findall(r"\w+", name), ""])
