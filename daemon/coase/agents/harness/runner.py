"""Runs an agent's attempt in a harness, and restarts the harness when its session fails."""

import importlib
from collections.abc import Callable

import anyio
import anyio.to_thread

from coase.agents.agent import Agent
from coase.agents.harness.catalog import HarnessCatalog
from coase.agents.harness.checkout_sync import CheckoutSync
from coase.agents.harness.recording import CostRecorder
from coase.agents.harness.steps import HarnessError, HarnessLostError
from coase.agents.loop import AgentLoop
from coase.checkouts.pool import Pool
from coase.journal.ledger import Ledger
from coase.records.events import RunEnded
from coase.records.next_steps import NextStep
from coase.records.tasks import ON_TRUNK, Outcome, failed_outcome
from coase.records.turns import AgentEnded

_MAX_SESSIONS = 3  # In one attempt, until the run is resumed.
_RESTART_DELAY_SECONDS = 0.5


class HarnessRunner:
    """The counterpart of `AgentLoop` for harnesses.

    `halt` ends the run, for a spent budget or an unusable harness: neither is the task's failure.
    """

    def __init__(
        self,
        ledger: Ledger,
        harnesses: HarnessCatalog,
        pool: Pool,
        loop: AgentLoop,
        halt: Callable[[RunEnded], None],
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._harnesses = harnesses
        self._pool = pool
        self._loop = loop
        self._halt = halt

    async def prepare(self, model: str) -> None:
        await self._harnesses.prepare([model])

    async def run(self, agent: Agent) -> Outcome:
        """Continue from the end of the agent's transcript until its attempt ends."""
        transcript, errors = agent.transcript, list[HarnessError]()
        while transcript.pending or not transcript.outcome:
            if transcript.pending:
                await self._loop.run_pending_call(agent)
            elif self._loop.enforce_limits(agent):
                continue
            elif not self._may_spend():
                await self._stop(self._budget_spent())
            elif len(errors) < _MAX_SESSIONS:
                await anyio.sleep(_RESTART_DELAY_SECONDS * len(errors))
                errors += filter(None, [await self._run_session(agent)])
            elif isinstance(errors[-1], HarnessLostError):
                agent.record(AgentEnded(agent=agent.id, outcome=_lost_outcome(agent, errors[-1])))
            else:
                await self._stop(_unusable_ending(agent, errors[-1]))
        return transcript.outcome

    async def _run_session(self, agent: Agent) -> HarnessError | None:
        # The protocols' libraries are an optional extra, and too slow to load on the event loop.
        await anyio.to_thread.run_sync(importlib.import_module, "coase.agents.harness.step_loop")
        from coase.agents.harness.session import open_session
        from coase.agents.harness.step_loop import StepLoop

        harness, costs = self._harnesses[agent.model], CostRecorder(self._ledger, agent)
        check = self._state.tasks[agent.task].task.check or self._state.verify or ""
        async with self._pool.lease(agent.id) as lease:
            files = CheckoutSync(agent, lease, check)
            await files.update()
            try:
                async with open_session(harness, lease, agent.role.specs) as session:
                    steps = StepLoop(agent, session, files, costs, self._loop)
                    return await steps.run(self._may_spend)
            finally:  # However it ends, what the harness wrote last is kept.
                costs.end_prompt(completed=False)
                outcome = agent.transcript.outcome
                if not (outcome and outcome.state in ON_TRUNK):
                    await files.collect()
                    agent.record()

    def _may_spend(self) -> bool:
        """Only reported costs count, and they come late, so a harness can overrun the budget."""
        return self._state.cost.usd < self._state.configuration.usd

    def _budget_spent(self) -> RunEnded:
        usd, budget = self._state.cost.usd, self._state.configuration.usd
        detail = f"${usd:.2f} of the ${budget:.2f} budget is spent."
        return RunEnded(phase="stopped", stop_reason="budget_cap", detail=detail)

    async def _stop(self, ending: RunEnded) -> None:
        self._halt(ending)
        await anyio.sleep_forever()


def _lost_outcome(agent: Agent, error: HarnessError) -> Outcome:
    blocker = f"{agent.model} was started {_MAX_SESSIONS} times, and never finished. {error}"
    return failed_outcome("model", blocker, NextStep(kind="retry_harness", subject=agent.task))


def _unusable_ending(agent: Agent, error: HarnessError) -> RunEnded:
    return RunEnded.by_error(
        "harness",
        f"{agent.model} cannot work. {error}",
        NextStep(kind="fix_harness"),
    )
