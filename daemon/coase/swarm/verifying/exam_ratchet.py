"""The exam's place in the ratchet, once its tests are on the trunk."""

from collections.abc import Collection
from dataclasses import dataclass

from coase.journal.state import RunState
from coase.records.verdicts import CheckResults
from coase.swarm.verifying.bisection import Bisector, RequiredCheck
from coase.swarm.verifying.checks import Checks
from coase.swarm.verifying.green import GreenCommit
from coase.trunk.draft import Draft


@dataclass(eq=False)
class ExamRatchet:
    _state: RunState
    _checks: Checks
    _bisector: Bisector
    _green: GreenCommit

    async def required_checks(self, suite: CheckResults) -> list[RequiredCheck]:
        """The checks that have passed, in this run or an earlier one, and are not in the suite."""
        state, checks = self._state, list[RequiredCheck]()
        for each in state.exam.standing if state.exam.published else ():
            if each.passing and each.result and not _has_all(suite, each.result.tests):
                # Its files landed just after it was marked.
                later = (c for c in state.landings.since(each.result.commit) if c.kind != "exam")
                if since := next((c.parent for c in later if c.changed), None):
                    checks.append(RequiredCheck(each.check.command, since))
        for kept in state.start.rebuild.kept_checks if state.start.rebuild else ():
            if not _has_all(suite, kept.tests):
                before = await self._green.results_at(state.checked, kept.command)
                checks.append(RequiredCheck(kept.command, state.checked, before))
        return checks

    async def without_its_failures(
        self, check: RequiredCheck, tip: Draft, broken: frozenset[str]
    ) -> frozenset[str]:
        """Leave out what fails only because a failing exam has landed: the root is told of that."""
        exam = self._state.exam
        if not (broken and exam.failing):
            return broken
        passing = exam.files_of([each for each in exam.standing if each.passing])
        # Not `published`, which is recorded only after the files land.
        bare = tip.changed(dict.fromkeys(exam.sources.keys() - passing.keys()))
        ran = await self._checks.result(bare, check.command, fresh=check.fresh)
        return broken & self._bisector.broken(check, bare, ran)


def _has_all(suite: CheckResults, tests: Collection[str]) -> bool:
    return bool(tests) and all(name in suite.tests for name in tests)
