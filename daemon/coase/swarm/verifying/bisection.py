"""Finds the change that broke a check, by bisecting the trunk's landings."""

import itertools
from dataclasses import dataclass

from anyio.to_thread import run_sync

from coase.checkouts.jobs import CommandResult
from coase.git.repository import Repository
from coase.journal.landings import Landing
from coase.journal.state import RunState
from coase.swarm.verifying.checks import WHOLE_CHECK, Checks, failures, regressions
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Rebased

_RERUNS = 2
_RERUNS_IF_FLAKY = 8


@dataclass(frozen=True)
class RequiredCheck:
    """A check that passed at the commit `since`, and so must pass on the tip."""

    command: str
    since: str
    before: CommandResult | None = None  # If set, it need only be no worse than this.

    def broken(self, ran: CommandResult) -> frozenset[str]:
        return regressions(self.before, ran) if self.before else failures(ran)


@dataclass(frozen=True)
class Regression:
    culprit: Landing | None  # None if nothing has landed since the check held.
    tests: frozenset[str]
    ran: CommandResult


@dataclass(frozen=True)
class Flaky:
    tests: frozenset[str]


class Bisector:
    def __init__(self, state: RunState, repository: Repository, checks: Checks) -> None:
        self._state = state
        self._repository = repository
        self._checks = checks
        # A breakage stays on the trunk, and would otherwise be found again on every pass.
        self._intentional: dict[tuple[str, str], Regression] = {}

    async def find(
        self, check: RequiredCheck, tip: Draft, tests: frozenset[str]
    ) -> Regression | Flaky:
        """Find the change that broke these tests. Reruns before and after it must confirm that."""
        known = self._intentional.get((check.command, check.since))
        if known and tests <= known.tests and self._is_intentional(known.culprit):
            return known
        if flaky_tests := await self._flaky_tests(check, tip, tests, failing=True):
            return Flaky(flaky_tests)
        landings = self._landings_between(check.since, tip.base.commit)
        suspects = _without_undone_pairs(landings)
        if not suspects:
            return Regression(None, tests, await self._checks.result(tip, check.command))
        low, high = 0, len(suspects) - 1
        while low < high:
            middle = (low + high) // 2
            draft = await self._trunk_after(suspects[middle], landings)
            found = check.broken(await self._checks.result(draft, check.command))
            low, high = (low, middle) if _overlap(found, tests) else (middle + 1, high)
        return await self._confirm(check, landings, low, tests)

    async def never_passes(self, command: str, tip: Draft) -> bool:
        """Whether a check that is known to be flaky now fails on every rerun."""
        for _ in range(_RERUNS_IF_FLAKY):
            if not failures(await self._checks.retry(tip, command)):
                return False
        return True

    async def _confirm(
        self, check: RequiredCheck, landings: list[Landing], index: int, tests: frozenset[str]
    ) -> Regression | Flaky:
        suspects = _without_undone_pairs(landings)
        after = await self._trunk_after(suspects[index], landings)
        ran = await self._checks.result(after, check.command)
        tests = _overlap(check.broken(ran), tests) or tests
        if self._is_intentional(suspects[index]):  # It will not be undone, so it needs no proof.
            regression = Regression(suspects[index], tests, ran)
            self._intentional[check.command, check.since] = regression
            return regression
        flaky_tests = await self._flaky_tests(check, after, tests, failing=True)
        # An author's own check need not have passed before its change.
        if not flaky_tests and (index or suspects[0].parent != check.since or check.before):
            earlier = Draft(self._repository.snapshot(check.since))
            before = await self._trunk_after(suspects[index - 1], landings) if index else earlier
            flaky_tests = await self._flaky_tests(check, before, tests, failing=False)
        return Flaky(flaky_tests) if flaky_tests else Regression(suspects[index], tests, ran)

    def _is_intentional(self, landing: Landing | None) -> bool:
        return any(landing and each.change == landing.change for each in self._state.open_breakages)

    async def _flaky_tests(
        self, check: RequiredCheck, draft: Draft, tests: frozenset[str], *, failing: bool
    ) -> frozenset[str]:
        """The tests whose result on a rerun differs from the expected one, `failing`."""
        for _ in range(_RERUNS):
            found = check.broken(await self._checks.rerun(draft, check.command))
            if unexpected := tests - _overlap(found, tests) if failing else _overlap(found, tests):
                return unexpected
        return frozenset()

    def _landings_between(self, since: str, tip: str) -> list[Landing]:
        later = (each for each in self._state.landings.since(since) if each.changed)
        return list(itertools.takewhile(lambda each: each.parent != tip, later))

    async def _trunk_after(self, landing: Landing, landings: list[Landing]) -> Draft:
        """The trunk after a landing, without the earlier changes that were undone later."""
        position = landings.index(landing)
        undone_later = {each.undoes for each in landings[position + 1 :]}
        snapshot = self._repository.snapshot(landing.commit)
        for each in reversed(landings[:position]):
            if each.change in undone_later:
                old, new = map(self._repository.snapshot, (each.parent, each.commit))
                if isinstance(moved := rebase(Draft(new, old.edits_since(new)), snapshot), Rebased):
                    edits, message = moved.draft.edits, "A step in a bisection"
                    snapshot = await run_sync(self._repository.commit, snapshot, edits, message)
        return Draft(snapshot)


def _overlap(found: frozenset[str], tests: frozenset[str]) -> frozenset[str]:
    """The members of `tests` that are in `found`. A check that fails as a whole breaks them all."""
    return tests if WHOLE_CHECK in found else found & tests


def _without_undone_pairs(landings: list[Landing]) -> list[Landing]:
    changes = {each.change for each in landings}
    undone = changes & {each.undoes for each in landings}
    return [each for each in landings if each.change not in undone and each.undoes not in undone]
