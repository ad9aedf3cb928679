"""Sets the run's check if it has none, and runs checks to decide whether a task or run is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.commands import Command
from coase.agents.tools import ToolError
from coase.journal.ledger import Ledger
from coase.records.events import CheckChosen, Noticed
from coase.records.findings import Severity
from coase.records.tasks import ROOT, Evidence
from coase.swarm.control_loop import ControlLoop
from coase.swarm.prompts.rendering import render
from coase.swarm.verifying.checks import Checks, evidence, failure_report, failures
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk


@dataclass(eq=False)
class CompletionChecker:
    _ledger: Ledger
    _trunk: Trunk
    _checks: Checks
    _control_loops: Sequence[ControlLoop]
    _user_setup: str | None

    async def configure(
        self,
        agent: Agent,
        verify: Annotated[Command, Field(description="The usual command to run all tests.")],
        setup: Annotated[
            Command | None,
            Field(
                description="Installs dependencies. Leave it out for Python, Node, Rust and Go, "
                "whose manifests are installed by themselves."
            ),
        ] = None,
    ) -> str:
        """Set the command that decides whether the run is verified. The user sees it."""
        if user_check := self._ledger.state.configuration.verify:
            raise ToolError(f"The run has its check, which only the user can change: {user_check}")
        notice = f"The check is `{verify}`" + (f", after `{setup}`." if setup else ".")
        self._ledger.record(CheckChosen(verify=verify, setup=setup), Noticed(text=notice))
        if self._user_setup is None:
            self._checks.pool.setup = setup
        return notice

    async def catch_up(self) -> bool:
        """Run every control loop once. Return whether they recorded nothing."""
        revision = self._ledger.revision
        for control_loop in self._control_loops:
            await control_loop.catch_up()
        return self._ledger.revision == revision

    async def verify_run_when_idle(self) -> Evidence | str:
        """Wait for all other tasks to end, then verify the run. Repeat if anything changed."""
        tasks = self._ledger.state.tasks
        while True:
            await self._ledger.until_debounced(lambda: not tasks.has_unfinished_below(ROOT))
            revision = self._ledger.revision
            if await self.catch_up():
                proof = await self.verify_run()
                if self._ledger.revision == revision:
                    return proof

    async def verify_run(self) -> Evidence | str:
        """Return the evidence that the tip is verified, or the reason why it is not."""
        if not (command := self._ledger.state.verify):
            return "The run has no check yet. Set one with `configure`."
        findings = self._trunk.index.findings()
        if errors := [each for each in findings if each.severity is Severity.ERROR]:
            return render("checker_failed", errors=errors)
        return await self.run_check(command, excused=self._ledger.state.start.excused)

    async def run_check(self, command: str, excused: Sequence[str] = ()) -> Evidence | str:
        tip = Draft(self._trunk.tip)
        result = await self._checks.result(tip, command)
        if failures(result) - set(excused):
            result = await self._checks.retry(tip, command)
        if failing := failures(result) - set(excused):
            return failure_report(command, result, failing)
        return evidence(command, result, tip.base.commit)
