"""Whether a part of the run, or all of it, is done. Only what the daemon ran counts."""

from collections.abc import Sequence

from coase.journal.ledger import Ledger
from coase.records.findings import Severity
from coase.records.tasks import ROOT, Evidence
from coase.swarm.control_loop import ControlLoop
from coase.swarm.prompts.rendering import render
from coase.swarm.verifying.checks import Checks, evidence, failure_report, failures
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk


class CompletionChecker:
    def __init__(
        self, ledger: Ledger, trunk: Trunk, checks: Checks, control_loops: Sequence[ControlLoop]
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._checks = checks
        self._control_loops = control_loops

    async def settle(self) -> bool:
        """Let the verifier and the daemon's other duties catch up. True if nothing came of it."""
        edition = self._ledger.revision
        for control_loop in self._control_loops:
            await control_loop.catch_up()
        return self._ledger.revision == edition

    async def at_rest(self) -> Evidence | str:
        """`of_run`, when no task below the root is at work, and nothing happens meanwhile."""
        while True:
            await self._ledger.until_debounced(
                lambda: not any(each.unfinished for each in self._state.tasks.descendants(ROOT))
            )
            edition = self._ledger.revision
            if await self.settle():
                proof = await self.of_run()
                if self._ledger.revision == edition:
                    return proof

    async def of_run(self) -> Evidence | str:
        """The proof that the tip is verified, or what stands in the way."""
        if not (command := self._state.verify):
            return "The run has no check yet. Set one with `configure`."
        if errors := [
            each for each in self._trunk.index.findings() if each.severity is Severity.ERROR
        ]:
            return render("checker_failed", errors=errors)
        return await self.of_check(command, excused=self._state.start.excused)

    async def of_check(self, command: str, excused: Sequence[str] = ()) -> Evidence | str:
        tip = Draft(self._trunk.tip)
        ran = await self._checks.result(tip, command)
        if failures(ran) - set(excused):
            ran = await self._checks.retry(tip, command)
        if failing := failures(ran) - set(excused):
            return failure_report(command, ran, failing)
        return evidence(command, ran, tip.base.commit)
