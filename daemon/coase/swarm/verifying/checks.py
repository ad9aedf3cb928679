"""Running checks, and what their results mean."""

from collections import OrderedDict
from collections.abc import Sequence, Set

from coase.agents.commands import describe_result
from coase.checkouts.pool import VERIFIER, Pool
from coase.checkouts.results import CommandResult
from coase.records.runs import Breakage
from coase.records.tasks import Evidence
from coase.records.text import abridge
from coase.swarm.prompts.rendering import render
from coase.trunk.draft import Draft

WHOLE_CHECK = "(the check as a whole)"
"""The one test of a check that reports no others, or that fails outside them."""

_REMEMBERED = 4096
_EVIDENCE_CHARACTERS = 6000


# @design(proof-by-check v1)
class Checks:
    """Results are remembered by tree and command."""

    def __init__(self, pool: Pool, seconds: float) -> None:
        self.seconds = seconds
        self._pool = pool
        self._results: OrderedDict[tuple[object, ...], CommandResult] = OrderedDict()

    async def result(self, draft: Draft, command: str, owner: str = VERIFIER) -> CommandResult:
        known = self._results.get(self._key(draft, command, owner))
        return known or await self.rerun(draft, command, owner)

    async def retry(self, draft: Draft, command: str, owner: str = VERIFIER) -> CommandResult:
        """Take a known pass on trust, but not a known failure."""
        known = self._results.get(self._key(draft, command, owner))
        return known if known and not failures(known) else await self.rerun(draft, command, owner)

    async def rerun(self, draft: Draft, command: str, owner: str = VERIFIER) -> CommandResult:
        ran = await self._pool.check(draft, command, owner=owner, timeout=self.seconds)
        self._results[self._key(draft, command, owner)] = ran
        if len(self._results) > _REMEMBERED:
            self._results.popitem(last=False)
        return ran

    def _key(self, draft: Draft, command: str, owner: str) -> tuple[object, ...]:
        # A pass in an agent's checkout may rest on an ignored file there, so it verifies nothing.
        return draft.fingerprint, command, self._pool.setup, owner == VERIFIER


def failures(ran: CommandResult) -> frozenset[str]:
    """The tests that failed. Empty exactly when the check passed."""
    if ran.exit_code == 0 and not ran.timed_out and not ran.setup_failed:
        return frozenset()
    return frozenset(_tests(ran, passed=False)) or frozenset({WHOLE_CHECK})


def regressions(before: CommandResult, after: CommandResult) -> frozenset[str]:
    """What passed before, and no longer does."""
    failing, passed = failures(after), _tests(before, passed=True)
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


def _tests(ran: CommandResult, *, passed: bool) -> set[str]:
    return {name for name, result in (ran.tests or {}).items() if result == passed}


def evidence(command: str, ran: CommandResult, commit: str) -> Evidence:
    output = abridge(ran.output, _EVIDENCE_CHARACTERS)
    return Evidence(command=command, exit_code=ran.exit_code, commit=commit, output=output)


def failure_report(
    command: str, ran: CommandResult, failing: Set[str], breakages: Sequence[Breakage] = ()
) -> str:
    """What an agent is told of a check that fails, with the breakages that may be the cause."""
    facts = {"command": command, "tests": list_tests(failing), "output": describe_result(ran)}
    return render("check_failed", breakages=breakages, **facts)


def list_tests(tests: Set[str], limit: int = 20) -> str:
    """The tests as an indented list; nothing for a check that fails only as a whole."""
    names = sorted(tests - {WHOLE_CHECK})
    more = [f"and {len(names) - limit:,} more"] if len(names) > limit else []
    return "".join(f"\n  {name}" for name in [*names[:limit], *more])
