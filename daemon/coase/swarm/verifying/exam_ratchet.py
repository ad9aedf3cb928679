"""The exam's place in the ratchet, once its tests are on the trunk."""

from collections.abc import Iterator
from dataclasses import dataclass

from coase.journal.state import RunState
from coase.swarm.verifying.bisection import Bisector, RequiredCheck
from coase.swarm.verifying.checks import Checks
from coase.trunk.draft import Draft


@dataclass(eq=False)
class ExamRatchet:
    _state: RunState
    _checks: Checks
    _bisector: Bisector

    def required_checks(self) -> Iterator[RequiredCheck]:
        """The exam's checks that have passed, and that later work may have broken."""
        exam, landings = self._state.exam, self._state.landings
        for each in exam.standing if exam.published else ():
            if each.passing and each.result:
                later = list(landings.since(each.result.commit))
                # Its files landed just after it was marked.
                since = next((c.parent for c in later if c.changed and c.kind != "exam"), None)
                if since:
                    yield RequiredCheck(each.check.command, since)

    async def without_its_failures(
        self, check: RequiredCheck, tip: Draft, broken: frozenset[str]
    ) -> frozenset[str]:
        """Leave out what fails only because a failing exam has landed: the root is told of that."""
        exam = self._state.exam
        if not (broken and exam.failing):
            return broken
        passing = exam.files_of([each for each in exam.standing if each.passing])
        bare = tip.changed(dict.fromkeys(exam.published.keys() - passing.keys()))
        ran = await self._checks.result(bare, check.command, fresh=check.fresh)
        return broken & self._bisector.broken(check, bare, ran)
