"""Runs checks, and compares their results."""

from collections.abc import Callable, Sequence, Set

from cachetools import LRUCache

from coase.agents.commands import describe_result
from coase.checkouts.jobs import CommandResult
from coase.checkouts.pool import VERIFIER, Pool
from coase.git.snapshot import CommitSnapshot
from coase.records.runs import Breakage
from coase.records.tasks import Evidence
from coase.records.text import abridge
from coase.records.verdicts import (
    BUILD_FAILED,
    PROBLEMS,
    STOPPED_EARLY,
    WHOLE_CHECK,
    Blocker,
    CheckResults,
)
from coase.swarm.prompts.rendering import Facts, render
from coase.swarm.verifying.comparison import Comparison, named
from coase.swarm.verifying.tampering import EditsToTests
from coase.swarm.verifying.time_limit import TimeLimit
from coase.trunk.draft import Draft

_CACHED_RESULTS = 4096
_EVIDENCE_CHARACTERS = 6000
_RERUNS_IF_FLAKY = 12  # A test that fails every other run fails them all once in 4,000 times.


# @design(proof-by-check v2)
class Checks:
    """Runs checks in checkouts, and caches their results by tree and command."""

    def __init__(self, pool: Pool, limit: TimeLimit) -> None:
        self.limit = limit
        self.pool = pool
        self.is_from_agent: Callable[[str], bool] = lambda command: False
        """Whether an agent wrote a check, which then gets the same shell as its `run` tool."""
        self.doubted: set[str] = set()
        """The commands that have both failed and passed on one draft of an agent's."""
        self._results: LRUCache[tuple[object, ...], CommandResult] = LRUCache(_CACHED_RESULTS)

    async def result(
        self, draft: Draft, command: str, owner: str = VERIFIER, *, fresh: bool = False
    ) -> CommandResult:
        """With `fresh`, the check runs as in a new clone: after setup, with no build output."""
        cached = self._results.get(self._key(draft, command, owner, fresh))
        return cached or await self.rerun(draft, command, owner, fresh=fresh)

    def known(self, draft: Draft, command: str) -> CommandResult | None:
        """The verifier's result, if it has one already."""
        return self._results.get(self._key(draft, command, VERIFIER))

    async def retry(
        self, draft: Draft, command: str, owner: str = VERIFIER, *, fresh: bool = False
    ) -> CommandResult:
        """Use a cached pass, but rerun a cached failure."""
        cached = self._results.get(self._key(draft, command, owner, fresh))
        if cached and not failures(cached):
            return cached
        ran = await self.rerun(draft, command, owner, fresh=fresh)
        if cached and owner != VERIFIER and failures(cached) - failures(ran):
            self.doubted.add(command)
        return ran

    async def rerun(
        self, draft: Draft, command: str, owner: str = VERIFIER, *, fresh: bool = False
    ) -> CommandResult:
        bash = self.is_from_agent(command)
        ran = await self.pool.check(
            draft, command, owner=owner, timeout=self.limit.seconds, fresh=fresh, bash=bash
        )
        self.limit.observe(ran)
        self._results[self._key(draft, command, owner, fresh)] = ran
        if fresh and not failures(ran):  # It would pass with build output too.
            self._results.setdefault(self._key(draft, command, owner), ran)
        return ran

    async def until_each_passes(
        self, draft: Draft, command: str, flaky: Set[str]
    ) -> list[CommandResult]:
        """Rerun a check until each of these flaky tests has passed once, or the reruns end."""
        reruns: list[CommandResult] = []
        while flaky and len(reruns) < _RERUNS_IF_FLAKY:
            reruns.append(await self.rerun(draft, command))
            flaky = flaky & failures(reruns[-1])
        return reruns

    def _key(
        self, draft: Draft, command: str, owner: str, fresh: bool = False
    ) -> tuple[object, ...]:
        # A pass in an agent's checkout may depend on an ignored file there, so it verifies nothing.
        return draft.fingerprint, command, self.pool.setup, owner == VERIFIER, fresh


def results_of(ran: CommandResult) -> CheckResults:
    """Combine a check's report with its exit status. The worse of the two counts."""
    tests = dict(ran.tests or {})
    unnamed = {PROBLEMS[each] for each in ran.problems}
    if ran.setup_failed:
        unnamed.add(BUILD_FAILED)
    if ran.timed_out:
        unnamed.add(STOPPED_EARLY)
    if ran.exit_code and not unnamed and "failed" not in tests.values():
        unnamed.add(WHOLE_CHECK)
    return CheckResults.model_construct(tests=tests, unnamed=frozenset(unnamed))


def failures(ran: CommandResult) -> frozenset[str]:
    """The tests that failed, and any failure outside them. Empty exactly when the check passed."""
    return results_of(ran).failures


def compare(
    before: CheckResults, after: CheckResults, old: CommitSnapshot, new: Draft, may_go: Set[str]
) -> Comparison:
    """Compare the results on two trees. Their sources are read only if a test may be missing."""
    comparison = Comparison(before, after, may_go=may_go)
    if comparison.is_plain:
        return comparison
    source = EditsToTests(Draft(old, new.differences(Draft(old)))).source_changes
    return Comparison(before, after, source, may_go)


def evidence(command: str, ran: CommandResult, commit: str) -> Evidence:
    output = abridge(ran.output, _EVIDENCE_CHARACTERS)
    return Evidence(command=command, exit_code=ran.exit_code, commit=commit, output=output)


def failure_report(
    command: str,
    ran: CommandResult,
    failing: Set[str],
    breakages: Sequence[Breakage] = (),
    missing: Set[str] = frozenset(),
) -> str:
    """Describe a failing check to an agent, with the breakages that may be the cause."""
    return render("check_failed", breakages=breakages, **facts_of(command, ran, failing, missing))


def facts_of(command: str, ran: CommandResult, failing: Set[str], missing: Set[str]) -> Facts:
    """The variables of a template that describes a failing check."""
    # After a failed build, a list of every test that could not run would hide the cause.
    failed = results_of(ran).without_hidden(failing)
    return {
        "command": command,
        "tests": list_tests(failed - missing),
        "missing": list_tests(missing),
        "problems": [Blocker(kind=kind) for kind, name in PROBLEMS.items() if name in failing],
        "output": describe_result(ran),
    }


def list_tests(tests: Set[str], limit: int = 20) -> str:
    """The tests as an indented list; nothing for a check that fails only as a whole."""
    names = named(tests)
    more = [f"and {len(names) - limit:,} more"] if len(names) > limit else []
    return "".join(f"\n  {name}" for name in [*names[:limit], *more])
