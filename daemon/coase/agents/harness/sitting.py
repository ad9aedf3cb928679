"""An agent at work in one session: each step is journalled, answered and judged before the next."""

from collections.abc import Callable

import anyio

from coase.agents.agent import Agent
from coase.agents.harness.billing import Bill
from coase.agents.harness.minutes import Minutes
from coase.agents.harness.mirror import Mirror
from coase.agents.harness.opening import first_prompt, nudge
from coase.agents.harness.session import Session
from coase.agents.harness.steps import Billed, Broke, Called, HarnessError, Rested, Said, Used
from coase.agents.harness.toolserver import LATER
from coase.agents.loop import AgentLoop, TurnPolicy
from coase.records.turns import AgentEnded

_CLOSING_SECONDS = 10


class Sitting:
    def __init__(
        self,
        agent: Agent,
        session: Session,
        mirror: Mirror,
        bill: Bill,
        loop: AgentLoop,
        supervisor: TurnPolicy,
    ) -> None:
        self._agent = agent
        self._transcript = agent.transcript
        self._session = session
        self._mirror = mirror
        self._bill = bill
        self._loop = loop
        self._supervisor = supervisor
        self._minutes = Minutes(agent, session.folder, session.redact)
        self._owed: list[str] = []  # For the next prompt.

    async def hold(self, may_spend: Callable[[], bool]) -> HarnessError | None:
        """Until the attempt ends, the money does, or the session breaks."""
        self._loop.alert(self._agent)
        self._prompt(first_prompt(self._agent, self._session.folder))
        while not self._transcript.outcome and may_spend():
            match await self._session.next():
                case Said(text):
                    self._minutes.hear(text)
                case Billed(usd):
                    self._bill.report(usd)
                case Used() as used:
                    await self._note(used)
                case Called() as called:
                    await self._answer(called)
                case Rested():
                    await self._rouse()
                case Broke(error):
                    return error
        return None

    async def _note(self, used: Used) -> None:
        self._bill.grow()
        await self._mirror.collect()
        self._minutes.use(used)
        if self._goes_on() and (news := [used.output] * used.refused + self._news()):
            self._owed += news
            await self._session.interrupt()

    async def _answer(self, called: Called) -> None:
        self._bill.grow()
        await self._mirror.collect()
        self._minutes.call(called)
        await self._loop.act(self._agent)
        answer = self._transcript.messages[-1]["content"]
        if self._transcript.outcome:
            called.reply(f"{answer}\n\nThat is all. End your turn.")
            await self._let_it_end()
        elif self._goes_on():
            await self._mirror.update()
            news = self._news()
            if called.waiting and not (news or self._owed):
                called.reply("\n\n".join([answer, *self._mirror.notes()]))
            else:  # An interruption could overtake the reply, so all of it goes in a prompt.
                called.reply(LATER)
                self._owed += [f"The answer to your call of `{called.name}`:\n{answer}", *news]
                await self._session.interrupt()

    async def _rouse(self) -> None:
        self._bill.close(rested=True)
        await self._mirror.collect()
        if not self._owed:
            self._owed.append(nudge(self._agent))
            self._minutes.rest(self._owed[0])
        if self._goes_on():
            owed, self._owed = self._owed, []
            self._prompt(*owed, *self._news())

    async def _let_it_end(self) -> None:
        """Most harnesses say what they cost only as they come to rest."""
        with anyio.move_on_after(_CLOSING_SECONDS):
            while isinstance(step := await self._session.next(), Said | Billed):
                if isinstance(step, Billed):
                    self._bill.report(step.usd)
            self._bill.close(rested=isinstance(step, Rested))

    def _goes_on(self) -> bool:
        if not self._transcript.outcome and (verdict := self._supervisor.verdict(self._agent)):
            self._agent.record(AgentEnded(agent=self._agent.id, outcome=verdict))
        return not self._transcript.outcome

    def _news(self) -> list[str]:
        """Mail and warnings. They come as a prompt, so that no tool's output can pass for them."""
        known = len(self._transcript.messages)
        self._loop.alert(self._agent)
        return [message["content"] for message in self._transcript.messages[known:]]

    def _prompt(self, *parts: str) -> None:
        self._bill.open()
        self._session.prompt("\n\n".join([*parts, *self._mirror.notes()]))
