"""Tracks the exam's tests that earlier runs kept, and finds those whose wording is gone."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from coase.journal.state import RunState
from coase.records.runs import KeptCheck
from coase.spec.sections import Section, Spec

SectionKey = tuple[str, str]
"""A document's path, and a section's id in that document alone. Ids can differ in a larger spec."""


@dataclass(frozen=True, slots=True)
class _Kept:
    check: KeptCheck
    wording: Mapping[SectionKey, Section]  # Of its sections, when it was set.


@dataclass
class KeptExam:
    _checks: list[_Kept] = field(default_factory=list)

    def add(self, state: RunState, spec: Spec, keys: Mapping[str, SectionKey]) -> None:
        """Take in a verified run, which may have retired some checks and kept others."""
        rebuild, exam = state.start.rebuild, state.exam
        gone = {path for each in rebuild.outdated_checks for path in each.files} if rebuild else ()
        self._checks = [
            each for each in self._checks if not {*gone, *exam.published} & {*each.check.files}
        ]
        for each in (each for each in exam.standing if each.marks and exam.published):
            check, tests = each.check, tuple(each.marks[-1].tests)
            kept = KeptCheck(command=check.command, files=check.files, tests=tests)
            self._checks.append(_Kept(kept, {keys[id]: spec.sections[id] for id in check.covers}))

    def split(
        self, is_gone: Callable[[SectionKey, Section], bool]
    ) -> tuple[tuple[KeptCheck, ...], tuple[KeptCheck, ...], set[SectionKey]]:
        """The checks that still hold, those that are outdated, and the sections of the latter."""
        stale = (k for k in self._checks if any(is_gone(*each) for each in k.wording.items()))
        outdated = list(self._sharing_files({path for k in stale for path in k.check.files}))
        return (
            tuple(each.check for each in self._checks if each not in outdated),
            tuple(each.check for each in outdated),
            {key for each in outdated for key in each.wording},
        )

    def _sharing_files(self, files: set[str]) -> Iterator[_Kept]:
        """Files are retired whole, so a check goes with any other that is in one of its files."""
        found = [each for each in self._checks if files.intersection(each.check.files)]
        more = {path for each in found for path in each.check.files}
        return iter(found) if more == files else self._sharing_files(more)
