"""Runs checks, and compares their results."""

from collections.abc import Sequence, Set

from cachetools import LRUCache

from coase.agents.commands import describe_result
from coase.checkouts.jobs import CommandResult
from coase.checkouts.pool import VERIFIER, Pool
from coase.records.runs import Breakage
from coase.records.tasks import Evidence
from coase.records.text import abridge
from coase.swarm.prompts.rendering import render
from coase.trunk.draft import Draft

WHOLE_CHECK = "(the check as a whole)"
"""The test name for a check that reports no tests, or that fails outside of them."""

_CACHED_RESULTS = 4096
_EVIDENCE_CHARACTERS = 6000


# @design(proof-by-check v1)
class Checks:
    """Runs checks in checkouts, and caches their results by tree and command."""

    def __init__(self, pool: Pool, seconds: float) -> None:
        self.seconds = seconds
        self.pool = pool
        self._results: LRUCache[tuple[object, ...], CommandResult] = LRUCache(_CACHED_RESULTS)

    async def result(self, draft: Draft, command: str, owner: str = VERIFIER) -> CommandResult:
        cached = self._results.get(self._key(draft, command, owner))
        return cached or await self.rerun(draft, command, owner)

    async def retry(self, draft: Draft, command: str, owner: str = VERIFIER) -> CommandResult:
        """Use a cached pass, but rerun a cached failure."""
        cached = self._results.get(self._key(draft, command, owner))
        usable = cached if cached and not failures(cached) else None
        return usable or await self.rerun(draft, command, owner)

    async def rerun(self, draft: Draft, command: str, owner: str = VERIFIER) -> CommandResult:
        ran = await self.pool.check(draft, command, owner=owner, timeout=self.seconds)
        self._results[self._key(draft, command, owner)] = ran
        return ran

    def _key(self, draft: Draft, command: str, owner: str) -> tuple[object, ...]:
        # A pass in an agent's checkout may depend on an ignored file there, so it verifies nothing.
        return draft.fingerprint, command, self.pool.setup, owner == VERIFIER


def failures(ran: CommandResult) -> frozenset[str]:
    """The tests that failed. Empty exactly when the check passed."""
    if ran.exit_code == 0 and not ran.timed_out and not ran.setup_failed:
        return frozenset()
    return frozenset(_test_names(ran, passed=False)) or frozenset({WHOLE_CHECK})


def regressions(before: CommandResult, after: CommandResult) -> frozenset[str]:
    """The tests that passed before, and no longer do."""
    failing, passed = failures(after), _test_names(before, passed=True)
    if WHOLE_CHECK in failing:
        lost_its_tests = passed and after.tests is None
        return failing if lost_its_tests or not failures(before) else frozenset()
    broken = failing & passed
    if failing - failures(before) - passed:
        # A file that cannot be loaded fails under a new name, and takes its tests with it.
        broken |= passed - (after.tests or {}).keys()
    if before.tests is None and not failures(before):
        return failing
    return broken


def new_failures(before: CommandResult, after: CommandResult) -> frozenset[str]:
    """Regressions, and failing tests that are new."""
    if WHOLE_CHECK in failures(before) and before.tests is None:
        return frozenset()
    return regressions(before, after) | (failures(after) - failures(before) - {WHOLE_CHECK})


def _test_names(ran: CommandResult, *, passed: bool) -> set[str]:
    wanted = "passed" if passed else "failed"
    return {name for name, status in (ran.tests or {}).items() if status == wanted}


def evidence(command: str, ran: CommandResult, commit: str) -> Evidence:
    output = abridge(ran.output, _EVIDENCE_CHARACTERS)
    return Evidence(command=command, exit_code=ran.exit_code, commit=commit, output=output)


def failure_report(
    command: str, ran: CommandResult, failing: Set[str], breakages: Sequence[Breakage] = ()
) -> str:
    """Describe a failing check to an agent, with the breakages that may be the cause."""
    facts = {"command": command, "tests": list_tests(failing), "output": describe_result(ran)}
    return render("check_failed", breakages=breakages, **facts)


def list_tests(tests: Set[str], limit: int = 20) -> str:
    """The tests as an indented list; nothing for a check that fails only as a whole."""
    names = sorted(tests - {WHOLE_CHECK})
    more = [f"and {len(names) - limit:,} more"] if len(names) > limit else []
    return "".join(f"\n  {name}" for name in [*names[:limit], *more])
