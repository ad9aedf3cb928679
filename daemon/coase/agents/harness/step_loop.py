"""Drives a harness session: sends prompts, and handles each step fully before the next."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources

import anyio

from coase.agents.agent import Agent
from coase.agents.harness import steps
from coase.agents.harness.checkout_sync import CheckoutSync
from coase.agents.harness.recording import CostRecorder, TranscriptRecorder
from coase.agents.harness.session import HarnessSession
from coase.agents.harness.tool_server import ANSWER_DEFERRED
from coase.agents.loop import EMPTY_REPLY, AgentLoop
from coase.models.messages import images_in

_ADDENDUM = resources.files(__package__).joinpath("addendum.md").read_text(encoding="utf-8")
_HISTORY_CHARACTERS = 120_000
_FINAL_COST_SECONDS = 10


@dataclass(eq=False)
class StepLoop:
    _agent: Agent
    _session: HarnessSession
    _files: CheckoutSync
    _costs: CostRecorder
    _loop: AgentLoop
    _notify: Callable[[str], None]

    def __post_init__(self) -> None:
        self._transcript = self._agent.transcript
        self._recorder = TranscriptRecorder(self._agent, self._session.process)
        self._queued: list[str] = []  # Text for the next prompt.
        self._queued_images = self._agent.opening_images

    async def run(self, may_spend: Callable[[], bool]) -> steps.HarnessError | None:
        """Handle steps until the attempt ends, the budget is spent or the session fails."""
        self._loop.deliver_notices(self._agent)
        self._prompt(_first_prompt(self._agent, self._session))
        while not self._transcript.outcome and may_spend():
            match await self._session.next():
                case steps.TextReceived(text):
                    self._recorder.add_text(text)
                case steps.CostReported(usd):
                    self._costs.report(usd)
                case steps.OwnToolUsed() as used:
                    await self._on_own_tool(used)
                case steps.SwarmToolCalled() as called:
                    await self._on_swarm_tool(called)
                case steps.PromptEnded():
                    await self._on_prompt_end()
                case steps.ImagesRefused():
                    self._notify(f"{self._agent.model} takes no images, so it works without them.")
                case steps.HarnessError() as error:
                    return error
        return None

    async def _on_own_tool(self, used: steps.OwnToolUsed) -> None:
        self._costs.mark_unreported()
        await self._files.collect()
        self._recorder.record_own_tool(used)
        refusals = [used.output] if used.refused else []
        if self._may_continue() and (notices := refusals + self._new_notices()):
            self._queued += notices
            await self._session.interrupt()

    async def _on_swarm_tool(self, called: steps.SwarmToolCalled) -> None:
        self._costs.mark_unreported()
        await self._files.collect()
        self._recorder.record_swarm_call(called)
        await self._loop.run_pending_call(self._agent)
        result = self._transcript.messages[-1]
        answer, images = result["content"], images_in(result)
        if self._transcript.outcome:
            called.reply(f"{answer}\n\nThat is all. End your turn.")
            await self._wait_for_final_cost()
        elif self._may_continue():
            await self._files.update()
            notices = self._new_notices()
            if called.waiting and not (notices or self._queued):
                called.reply("\n\n".join([answer, *self._files.take_notes()]), images)
            else:  # An interruption could overtake the reply, so all of it goes in a prompt.
                called.reply(ANSWER_DEFERRED)
                self._queued += [f"The answer to your call of `{called.name}`:\n{answer}", *notices]
                self._queued_images += images
                await self._session.interrupt()

    async def _on_prompt_end(self) -> None:
        self._costs.end_prompt(completed=True)
        await self._files.collect()
        if not self._queued:
            self._queued.append(_nudge(self._agent))
            self._recorder.record_text_turn(self._queued[0])
        if self._may_continue():
            queued, self._queued = self._queued, []
            self._prompt(*queued, *self._new_notices())

    async def _wait_for_final_cost(self) -> None:
        """Most harnesses report their cost only when a prompt ends."""
        with anyio.move_on_after(_FINAL_COST_SECONDS):
            trailing = steps.TextReceived, steps.CostReported
            while isinstance(step := await self._session.next(), trailing):
                if isinstance(step, steps.CostReported):
                    self._costs.report(step.usd)
            self._costs.end_prompt(completed=isinstance(step, steps.PromptEnded))

    def _may_continue(self) -> bool:
        return not (self._transcript.outcome or self._loop.enforce_limits(self._agent))

    def _new_notices(self) -> list[str]:
        """New mail and warnings. They go in a prompt, so that no tool's output can imitate them."""
        known = len(self._transcript.messages)
        self._loop.deliver_notices(self._agent)
        return [message["content"] for message in self._transcript.messages[known:]]

    def _prompt(self, *parts: str) -> None:
        self._costs.begin_prompt()
        images, self._queued_images = self._queued_images, []
        self._session.prompt("\n\n".join([*parts, *self._files.take_notes()]), images)


def _first_prompt(agent: Agent, session: HarnessSession) -> str:
    """The briefing that a model would get, and the history if an earlier session left one."""
    transcript = agent.transcript
    assert transcript.start
    addendum = _ADDENDUM.format(
        checkout=session.process.folder,
        files="Change them with your own tools."
        if "write" in agent.role.tools
        else "Only read them: any change is thrown away.",
        tools=", ".join(f"`{name}`" for name in session.tools.names) or "none",
    )
    parts = [agent.role.prompt, addendum.strip(), transcript.start.opening]
    if history := transcript.as_text(limit=_HISTORY_CHARACTERS):
        parts += [
            "# What you have done so far",
            history,
            "Your files are as those turns left them. Continue from there.",
        ]
    return "\n\n".join(parts)


def _nudge(agent: Agent) -> str:
    """The next prompt for a harness that stopped before ending its attempt."""
    if agent.role.answers:
        return EMPTY_REPLY
    names = (*agent.role.ending_tools, "give_up")
    last = " or ".join(f"`{name}`" for name in names if name in agent.role.tools)
    return (
        f"Nobody reads plain text here. Continue, or end by calling {last} on the `coase` server."
    )
