"""The solo agent's `finish` tool: lands its draft, and ends the run if it is then verified."""

from dataclasses import dataclass

from coase.agents.agent import Agent
from coase.agents.tools import ToolResult
from coase.journal.state import RunState
from coase.records.tasks import ROOT, Outcome
from coase.swarm.landing.lander import Lander, Statement, finish_tool
from coase.swarm.planning.completion import CompletionChecker
from coase.swarm.planning.planner_finish import success
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk


@dataclass(eq=False)
class SoloFinish:
    _state: RunState
    _trunk: Trunk
    _lander: Lander
    _completion: CompletionChecker

    @finish_tool
    async def finish(self, agent: Agent, statement: Statement) -> str | ToolResult:
        """Land your work and end the run. If the run's check does not pass yet, what you have
        done still lands, provided that it breaks nothing, and you go on.
        """
        outcome = await self._lander.land(agent, self._state.tasks[ROOT].task, statement)
        if isinstance(outcome, str):
            return outcome
        if outcome.state != "landed":
            return ToolResult(outcome.blocker or "", outcome)
        ending = await self.conclude(agent, outcome)
        return ending if isinstance(ending, str) else ToolResult("The run is verified.", ending)

    async def conclude(self, agent: Agent, landed: Outcome) -> Outcome | str:
        """After a landing, return the run's outcome, or tell the agent what remains to do."""
        proof = await self._completion.verify_run_when_idle()
        tip = self._trunk.tip
        agent.replace_draft(Draft(tip))
        if isinstance(proof, str):
            return f"Your work has landed, but the run is not done.\n\n{proof}"
        if agent.unread_mail:
            return "Your work has landed. Read the message below, then call `finish` again."
        landings = map(self._state.landings.__getitem__, self._state.work_of(ROOT))
        changed = tuple(sorted({path for each in landings for path in each.changed}))
        verified = success(ROOT, landed.summary, tip.commit, proof)
        return verified.model_copy(update={"changed": changed, "notes": landed.notes})
