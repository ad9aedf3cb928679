"""Finds the change that broke a check, by bisecting the trunk's landings.

A test that fails only sometimes is sampled on the base and on the tip. Once it has been seen to
fail, a change that fails it on one run in three is missed 5% of the time, and on two in three,
0.005%. A test that was already flaky gets a change undone at most 9% of the time.
"""

import itertools
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from anyio.to_thread import run_sync

from coase.checkouts.jobs import CommandResult
from coase.git.repository import Repository
from coase.journal.landings import Landing
from coase.journal.state import RunState
from coase.records.verdicts import UNNAMED, CheckResults
from coase.swarm.verifying.checks import Checks, compare, failures, results_of
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Rebased

_RERUNS = 2  # On each side of a change, for a failure that has been steady.
_SAMPLES = 12  # On one commit, for a failure that is not.
_RECURRENCES = 2  # A failure that comes back less often is too rare to be traced to a change.


@dataclass(frozen=True)
class RequiredCheck:
    """A check that passed at the commit `since`, and so must pass on the tip."""

    command: str
    since: str
    before: CheckResults | None = field(default=None, hash=False)  # It need only be no worse.
    fresh: bool = False


@dataclass(frozen=True)
class Regression:
    culprit: Landing | None  # None if nothing has landed since the check held.
    tests: frozenset[str]
    ran: CommandResult
    unsteady: bool = False  # The tests fail only on some runs.

    @property
    def missing(self) -> frozenset[str]:
        """Those of the tests that did not fail, but no longer run."""
        results = results_of(self.ran)
        return frozenset() if results.may_hide_tests else self.tests - results.failures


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

    def broken(self, check: RequiredCheck, draft: Draft, ran: CommandResult) -> frozenset[str]:
        """What keeps this result from meeting the requirement."""
        if check.before is None:
            return failures(ran)
        since, may_go = self._repository.snapshot(check.since), self._state.droppable()
        return compare(check.before, results_of(ran), since, draft, may_go).regressions

    async def find(
        self, check: RequiredCheck, tip: Draft, tests: frozenset[str]
    ) -> Regression | Flaky:
        """Find the change that broke these tests. Reruns before and after it must confirm that."""
        known = self._intentional.get((check.command, check.since))
        if known and tests <= known.tests and self._is_intentional(known.culprit):
            return known
        ran = await self._checks.result(tip, check.command, fresh=check.fresh)
        steady = await self._always_broken(check, tip, tests)
        if steady and (regression := await self._find_steady(check, tip, steady)):
            return regression
        results = results_of(ran)  # A test that never ran is not unsteady.
        tests = results.without_hidden(steady or tests) or results.unnamed
        if tests <= self._state.flaky.get(check.command, set()):
            return Flaky(tests)
        return await self._find_unsteady(check, tip, tests, ran)

    async def _find_steady(
        self, check: RequiredCheck, tip: Draft, tests: frozenset[str]
    ) -> Regression | None:
        """Returns None if the reruns show that the tests are not steady after all."""
        run = partial(self._checks.result, command=check.command, fresh=check.fresh)
        landings = self._landings_between(check.since, tip.base.commit)
        if not (suspects := _without_undone_pairs(landings)):
            return Regression(None, tests, await run(tip))
        flaky = tests <= self._state.flaky.get(check.command, set())

        async def is_broken(draft: Draft) -> bool:
            if flaky:  # It counts only where it never passes.
                return bool(await self._always_broken(check, draft, tests, _SAMPLES))
            return bool(_overlap(self.broken(check, draft, await run(draft)), tests))

        index = await self._first(landings, is_broken)
        culprit, after = suspects[index], await self._trunk_after(suspects[index], landings)
        ran = await run(after)
        found = self.broken(check, after, ran)
        tests = found if found & UNNAMED else found & tests or tests
        regression = Regression(culprit, tests, ran)
        if self._is_intentional(culprit):  # It will not be undone, so it needs no proof.
            self._intentional[check.command, check.since] = regression
            return regression
        if not await self._always_broken(check, after, tests):
            return None
        # An author's own check need not have passed before its change.
        if not (index or suspects[0].parent != check.since or check.before):
            return regression
        earlier = Draft(self._repository.snapshot(check.since))
        before = await self._trunk_after(suspects[index - 1], landings) if index else earlier
        if flaky:
            return None if await is_broken(before) else regression
        for _ in range(_RERUNS):
            if _overlap(self.broken(check, before, await self._rerun(check, before)), tests):
                return None
        return regression

    async def _find_unsteady(
        self, check: RequiredCheck, tip: Draft, tests: frozenset[str], ran: CommandResult
    ) -> Regression | Flaky:
        """Find the change before which the tests were steady.

        The search starts at the base, since luck may have let that change past the ratchet.
        """
        base = self._state.base
        if flaky := await self._unsteady(check, Draft(self._repository.snapshot(base)), tests):
            return Flaky(flaky)
        if not (recurring := await self._recurring(check, tip, tests)):
            return Flaky(tests)
        landings = self._landings_between(base, tip.base.commit)
        if not (suspects := _without_undone_pairs(landings)):
            return Flaky(recurring)
        index = await self._first(landings, lambda draft: self._unsteady(check, draft, recurring))
        after = await self._trunk_after(suspects[index], landings)
        if not await self._unsteady(check, after, recurring):
            since = Draft(self._repository.snapshot(check.since))
            if await self._always_broken(check, since, recurring):  # The cause is not in the code.
                return Flaky(recurring)
        return Regression(suspects[index], recurring, ran, unsteady=True)

    async def _first(
        self, landings: list[Landing], is_bad: Callable[[Draft], Awaitable[object]]
    ) -> int:
        """The index of the first suspect after which the trunk is bad, given that the last is."""
        suspects = _without_undone_pairs(landings)
        low, high = 0, len(suspects) - 1
        while low < high:
            middle = (low + high) // 2
            bad = await is_bad(await self._trunk_after(suspects[middle], landings))
            low, high = (low, middle) if bad else (middle + 1, high)
        return low

    def _is_intentional(self, landing: Landing | None) -> bool:
        return any(landing and each.change == landing.change for each in self._state.open_breakages)

    async def _always_broken(
        self, check: RequiredCheck, draft: Draft, tests: frozenset[str], runs: int = _RERUNS
    ) -> frozenset[str]:
        for _ in range(runs):
            found = self.broken(check, draft, await self._rerun(check, draft))
            if not (tests := _overlap(found, tests)):
                break
        return tests

    async def _unsteady(
        self, check: RequiredCheck, draft: Draft, tests: frozenset[str]
    ) -> frozenset[str]:
        """The tests that are seen both to pass and not to, on one commit."""
        passed, others = frozenset[str](), frozenset[str]()
        for _ in range(_SAMPLES):
            results = results_of(await self._rerun(check, draft))
            passing = frozenset(filter(results.passed, tests))
            passed, others = passed | passing, others | tests - passing
            if passed & others:
                break
        return passed & others

    async def _recurring(
        self, check: RequiredCheck, tip: Draft, tests: frozenset[str]
    ) -> frozenset[str]:
        counts = Counter[str]()
        for _ in range(_SAMPLES):
            counts.update(_overlap(self.broken(check, tip, await self._rerun(check, tip)), tests))
            if recurring := frozenset(name for name in counts if counts[name] >= _RECURRENCES):
                return recurring
        return frozenset()

    async def _rerun(self, check: RequiredCheck, draft: Draft) -> CommandResult:
        return await self._checks.rerun(draft, check.command, fresh=check.fresh)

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
                if isinstance(moved := rebase(Draft.between(new, old), snapshot), Rebased):
                    edits, message = moved.draft.edits, "A step in a bisection"
                    snapshot = await run_sync(self._repository.commit, snapshot, edits, message)
        return Draft(snapshot)


def _overlap(found: frozenset[str], tests: frozenset[str]) -> frozenset[str]:
    """The members of `tests` that are in `found`. A check that fails as a whole breaks them all."""
    return tests if found & UNNAMED else found & tests


def _without_undone_pairs(landings: list[Landing]) -> list[Landing]:
    changes = {each.change for each in landings}
    undone = changes & {each.undoes for each in landings}
    return [each for each in landings if each.change not in undone and each.undoes not in undone]
