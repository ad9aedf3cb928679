"""Finding the change that broke a check."""

import itertools
from dataclasses import dataclass

import anyio.to_thread

from coase.checkouts.results import CommandResult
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
class Standard:
    """A check that held at the commit `since`, and so must hold on the tip."""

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
        # A breakage stays on the trunk, and would otherwise be found anew on every pass.
        self._deliberate: dict[tuple[str, str], Regression] = {}

    async def find(
        self, standard: Standard, tip: Draft, tests: frozenset[str]
    ) -> Regression | Flaky:
        """Who broke these tests. Nobody is blamed unless reruns agree on both sides of them."""
        known = self._deliberate.get((standard.command, standard.since))
        if known and tests <= known.tests and self._is_deliberate(known.culprit):
            return known
        if unsteady := await self._unsteady(standard, tip, tests, failing=True):
            return Flaky(unsteady)
        landings = self._between(standard.since, tip.base.commit)
        suspects = _without_cancelled_pairs(landings)
        if not suspects:
            return Regression(None, tests, await self._checks.result(tip, standard.command))
        low, high = 0, len(suspects) - 1
        while low < high:
            middle = (low + high) // 2
            found, _ = await self._broken(standard, await self._as_of(suspects[middle], landings))
            low, high = (low, middle) if _overlap(found, tests) else (middle + 1, high)
        return await self._confirm(standard, suspects, low, landings, tests)

    async def never_passes(self, command: str, tip: Draft) -> bool:
        """Whether a check that is flaky as a whole now fails too often for that to be all."""
        for _ in range(_RERUNS_IF_FLAKY):
            if not failures(await self._checks.retry(tip, command)):
                return False
        return True

    async def _confirm(
        self,
        standard: Standard,
        suspects: list[Landing],
        index: int,
        landings: list[Landing],
        tests: frozenset[str],
    ) -> Regression | Flaky:
        after = await self._as_of(suspects[index], landings)
        found, ran = await self._broken(standard, after)
        tests = _overlap(found, tests) or tests
        if self._is_deliberate(suspects[index]):  # It will not be undone, so it needs no proof.
            regression = Regression(suspects[index], tests, ran)
            self._deliberate[standard.command, standard.since] = regression
            return regression
        unsteady = await self._unsteady(standard, after, tests, failing=True)
        # An author's own check need not have passed before its change.
        if not unsteady and (index or suspects[0].parent != standard.since or standard.before):
            earlier = Draft(self._repository.snapshot(standard.since))
            before = await self._as_of(suspects[index - 1], landings) if index else earlier
            unsteady = await self._unsteady(standard, before, tests, failing=False)
        return Flaky(unsteady) if unsteady else Regression(suspects[index], tests, ran)

    def _is_deliberate(self, landing: Landing | None) -> bool:
        return any(landing and each.change == landing.change for each in self._state.open_breakages)

    async def _unsteady(
        self, standard: Standard, draft: Draft, tests: frozenset[str], *, failing: bool
    ) -> frozenset[str]:
        """Those of the tests that a rerun shows not to be `failing`, or to be, after all."""
        for _ in range(_RERUNS):
            found = standard.broken(await self._checks.rerun(draft, standard.command))
            if surprises := tests - _overlap(found, tests) if failing else _overlap(found, tests):
                return surprises
        return frozenset()

    async def _broken(
        self, standard: Standard, draft: Draft
    ) -> tuple[frozenset[str], CommandResult]:
        ran = await self._checks.result(draft, standard.command)
        return standard.broken(ran), ran

    def _between(self, since: str, tip: str) -> list[Landing]:
        later = (each for each in self._state.landings.since(since) if each.changed)
        return list(itertools.takewhile(lambda each: each.parent != tip, later))

    async def _as_of(self, landing: Landing, landings: list[Landing]) -> Draft:
        """The trunk after a landing, less the changes that have been undone since."""
        position = landings.index(landing)
        undone_later = {each.undoes for each in landings[position + 1 :]}
        snapshot = self._repository.snapshot(landing.commit)
        for each in reversed(landings[:position]):
            if each.change in undone_later:
                old, new = map(self._repository.snapshot, (each.parent, each.commit))
                if isinstance(moved := rebase(Draft(new, old.edits_since(new)), snapshot), Rebased):
                    snapshot = await anyio.to_thread.run_sync(
                        self._repository.commit,
                        snapshot,
                        moved.draft.edits,
                        "A step in a bisection",
                    )
        return Draft(snapshot)


def _overlap(found: frozenset[str], tests: frozenset[str]) -> frozenset[str]:
    """Those of the tests that are broken. A check that fails as a whole breaks them all."""
    return tests if WHOLE_CHECK in found else found & tests


def _without_cancelled_pairs(landings: list[Landing]) -> list[Landing]:
    changes = {each.change for each in landings}
    undone = changes & {each.undoes for each in landings}
    return [each for each in landings if each.change not in undone and each.undoes not in undone]
