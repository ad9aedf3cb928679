"""Compares two runs of a check, following each test that was moved or renamed between them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property

from coase.records.verdicts import BUILD_FAILED, UNNAMED, CheckResults

_DOCTEST_LINE = re.compile(r"^\S+ - | \(line \d+\)")  # rustdoc names a test by its position.
_FILE = re.compile(r"[\w./-]+\.\w+")
_PARAMETERS = re.compile(r"\[.*\]$", re.DOTALL)


@dataclass(frozen=True)
class SourceChanges:
    """What became of the tests that are written in the source, by their names there."""

    renamed: Mapping[str, str] = field(default_factory=dict)  # The body is unchanged.
    removed: frozenset[str] = frozenset()  # Each as `path::name`.
    suspect: frozenset[str] = frozenset()  # Their file is newly skipped in, or named in settings.


@dataclass(frozen=True)
class Comparison:
    before: CheckResults
    after: CheckResults
    source: SourceChanges = field(default_factory=SourceChanges)
    may_go: Set[str] = frozenset()  # Retired and excused tests.

    @property
    def is_plain(self) -> bool:
        """Whether every earlier test still runs under its name, so that `source` cannot matter."""
        return not self._gone and BUILD_FAILED not in self.before.unnamed

    @cached_property
    def moves(self) -> dict[str, str]:
        """The new name of each test that now runs under another. No two tests share one."""
        old, new = self._gone, self._added
        passed = self.before.with_status("passed")
        moves = _pair(old, new, _own_name)
        for earlier, later in self.source.renamed.items():
            moves |= _pair(old - moves.keys(), new - {*moves.values()}, _as(earlier, later))
        # A failing test is not fixed by giving it other parameters.
        rest = (old - moves.keys()) & passed
        return moves | _pair(rest, new - {*moves.values()}, _without_parameters)

    @cached_property
    def missing(self) -> frozenset[str]:
        """The tests that were deleted, skipped or deselected."""
        gone = (name for name in self._gone - self.moves.keys() if not self._was_divided(name))
        return frozenset({*gone, *self._dropped_unseen()}) - self.may_go

    @cached_property
    def regressions(self) -> frozenset[str]:
        """What passed and now fails, and what went missing."""
        if not self.before.failures and not self.before.tests:
            return self.after.failures  # The check passed as a whole.
        passed = self.renamed(self.before.with_status("passed"))
        # An earlier failure outside the tests may have hidden this one, unless it takes tests away.
        unnamed = self.after.unnamed - self.before.unnamed
        if self.before.unnamed and not self.missing:
            unnamed = frozenset()
        return self.after.failures & passed | unnamed | self.missing

    @property
    def new_failures(self) -> frozenset[str]:
        """Regressions, and failing tests that are new. A test that could not run is not new."""
        if self.before.may_hide_tests:
            return self.regressions
        return self.regressions | (self.after.failures - self.renamed(self.before.failures))

    def renamed(self, tests: Iterable[str]) -> frozenset[str]:
        """The present names of these earlier tests."""
        return frozenset(self.moves.get(name, name) for name in tests)

    @cached_property
    def _gone(self) -> frozenset[str]:
        return _ran(self.before) - _ran(self.after)

    @cached_property
    def _added(self) -> frozenset[str]:
        return _ran(self.after) - self.before.tests.keys()

    def _was_divided(self, name: str) -> bool:
        """A file with no named tests counts as one test, until it has some."""
        return any(each.startswith(f"{name}::") for each in self._added)

    def _dropped_unseen(self) -> list[str]:
        """The tests that a failed build kept from running, and that are now deleted or left out."""
        if BUILD_FAILED not in self.before.unnamed:
            return []
        suspect = () if self.after.may_hide_tests else self.source.suspect
        dropped = self.source.removed.union(suspect)
        known = (*self.before.tests, *self.may_go, *_ran(self.after))
        seen = {_without_parameters(name) for name in known}
        return [name for name in dropped if _own_name(name) not in seen]


def named(failures: Iterable[str]) -> tuple[str, ...]:
    """Those of these failures that are tests, in order."""
    return tuple(sorted(set(failures) - UNNAMED))


def _ran(results: CheckResults) -> frozenset[str]:
    return frozenset(name for name, status in results.tests.items() if status != "skipped")


def _pair(old: Set[str], new: Set[str], key: Callable[[str], str]) -> dict[str, str]:
    """Pair names that have the same key. Among several, those with more in common go first."""
    candidates: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(new):
        candidates[key(name)].append(name)
    pairs = {}
    for name in sorted(old):
        if found := candidates[key(name)]:
            words = set(re.findall(r"\w+", name))
            pairs[name] = max(found, key=lambda each: len(words & set(re.findall(r"\w+", each))))
            found.remove(pairs[name])
    return pairs


def _own_name(name: str) -> str:
    """A test's name without its file, class or suite."""
    if _FILE.fullmatch(name):
        return name.rpartition("/")[2]
    start, bracket, parameters = name.partition("[")
    if _PARAMETERS.match(bracket + parameters):
        return start.rpartition("::")[2] + bracket + parameters
    return _DOCTEST_LINE.sub("", name.rpartition("::")[2])


def _without_parameters(name: str) -> str:
    return _PARAMETERS.sub("", _own_name(name))


def _as(earlier: str, later: str) -> Callable[[str], str]:
    """A key that is the same for a test's names before and after it was renamed."""
    either = "|".join(map(re.escape, sorted((earlier, later), key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{either})(?!\w)")
    return lambda name: pattern.sub("\0", _own_name(name))
