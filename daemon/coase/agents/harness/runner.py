"""The other way, beside the loop, to bring an agent to its outcome."""

from collections.abc import Callable

import anyio
import anyio.to_thread

from coase.agents.agent import Agent
from coase.agents.harness.billing import Bill
from coase.agents.harness.catalog import HarnessCatalog
from coase.agents.harness.mirror import Mirror
from coase.agents.harness.opening import served_tools
from coase.agents.harness.steps import HarnessError, LostError
from coase.agents.loop import AgentLoop, TurnPolicy
from coase.checkouts.pool import Pool
from coase.journal.ledger import Ledger
from coase.records.events import RunEnded
from coase.records.tasks import ON_TRUNK, Outcome
from coase.records.turns import AgentEnded

_SESSIONS = 3  # In one attempt.
_PAUSE_SECONDS = 0.5


class HarnessRunner:
    """`halt` ends the run. As with a bad key, what calls for that is no task's failure."""

    def __init__(
        self,
        ledger: Ledger,
        harnesses: HarnessCatalog,
        pool: Pool,
        loop: AgentLoop,
        supervisor: TurnPolicy,
        halt: Callable[[RunEnded], None],
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._harnesses = harnesses
        self._pool = pool
        self._loop = loop
        self._supervisor = supervisor
        self._halt = halt

    async def prepare(self, model: str) -> None:
        await self._harnesses.prepare([model])

    async def run(self, agent: Agent) -> Outcome:
        """Go on from wherever the agent's transcript stops, until its attempt ends."""
        transcript, faults = agent.transcript, list[HarnessError]()
        while transcript.pending or not transcript.outcome:
            if transcript.pending:
                await self._loop.act(agent)
            elif verdict := self._supervisor.verdict(agent):
                agent.record(AgentEnded(agent=agent.id, outcome=verdict))
            elif not self._may_spend():
                await self._stop(self._spent())
            elif len(faults) < _SESSIONS:
                await anyio.sleep(_PAUSE_SECONDS * len(faults))
                faults += filter(None, [await self._sit(agent)])
            elif isinstance(faults[-1], LostError):
                agent.record(AgentEnded(agent=agent.id, outcome=_lost(agent, faults[-1])))
            else:
                await self._stop(_unusable(agent, faults[-1]))
        return transcript.outcome

    async def _sit(self, agent: Agent) -> HarnessError | None:
        from coase.agents.harness.session import open_session
        from coase.agents.harness.sitting import Sitting

        harness, bill = self._harnesses[agent.model], Bill(self._ledger, agent)
        check = self._state.tasks[agent.task].task.check or self._state.verify or ""
        async with self._pool.lease(agent.id) as loan:
            mirror = Mirror(agent, loan, check)
            await mirror.update()
            try:
                async with open_session(harness, loan, served_tools(agent)) as session:
                    sitting = Sitting(agent, session, mirror, bill, self._loop, self._supervisor)
                    return await sitting.hold(self._may_spend)
            finally:  # However it ends, what the harness wrote last is kept.
                bill.close(rested=False)
                outcome = agent.transcript.outcome
                if not (outcome and outcome.state in ON_TRUNK):
                    await mirror.collect()
                    agent.record()

    def _may_spend(self) -> bool:
        return self._state.cost.usd < self._state.configuration.usd

    def _spent(self) -> RunEnded:
        usd, budget = self._state.cost.usd, self._state.configuration.usd
        detail = f"${usd:.2f} of the ${budget:.2f} budget is spent."
        return RunEnded(phase="stopped", stop_reason="budget_cap", detail=detail)

    async def _stop(self, ending: RunEnded) -> None:
        self._halt(ending)
        await anyio.sleep_forever()


def _lost(agent: Agent, fault: HarnessError) -> Outcome:
    return Outcome(
        state="failed",
        failure_class="model",
        stop_reason="error_threshold",
        blocker=f"{agent.model} was started {_SESSIONS} times, and never saw it through. {fault}",
        next_action=f"`coase retry {agent.task}` goes on; add `--model MODEL` to try another.",
    )


def _unusable(agent: Agent, fault: HarnessError) -> RunEnded:
    detail = (
        f"{agent.model} cannot work. {fault}\n"
        "Check that it runs by itself, is logged in and is within its limits, then `coase resume`."
    )
    return RunEnded(phase="paused", stop_reason="error_threshold", detail=detail)
