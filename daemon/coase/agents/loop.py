"""The agent loop: asks the model, runs its tool calls, and journals each step before the next."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import anyio.lowlevel

from coase.agents.agent import Agent
from coase.agents.compression import Compressor
from coase.agents.gateway import ModelGateway
from coase.agents.tools import ToolError, ToolResult
from coase.models.errors import ContextOverflowError, OutputLimitError, RequestError
from coase.models.messages import Reply, text_of
from coase.records.errors import did_you_mean
from coase.records.events import Event
from coase.records.next_steps import NextStep
from coase.records.runs import DAEMON, USER
from coase.records.tasks import Outcome, failed_outcome
from coase.records.text import abridge
from coase.records.turns import AgentEnded, CallAnswered, MailRead, Replied, Told

EMPTY_REPLY = "Your reply was empty. Give your answer."
_TRUNCATED = "Your reply was cut off at the output limit"
_SEND_LESS = "Send less at a time: write a long file in parts, with `write` and then `edit`."
_TIMINGS = re.compile(r"\d+(?:[.:]\d+)*\s*(?:[nµum]?s|sec(?:onds)?)\b|0x[0-9a-f]+")


class TurnPolicy(Protocol):
    """Limits an agent's turns. The swarm's supervisor implements it."""

    def verdict(self, agent: Agent) -> Outcome | None:
        """The outcome that ends the attempt, if the agent gets no more turns."""

    def warning(self, agent: Agent) -> str | None:
        """A warning to show the agent before its next turn."""


@dataclass(eq=False)
class AgentLoop:
    _gateway: ModelGateway
    _compressor: Compressor
    _supervisor: TurnPolicy
    _unseen_rules: Callable[[Agent], str | None]

    async def run(self, agent: Agent) -> Outcome:
        """Continue from the end of the agent's transcript until its attempt ends."""
        transcript = agent.transcript
        while transcript.pending or not transcript.outcome:
            await anyio.lowlevel.checkpoint()
            if transcript.pending:
                await self.run_pending_call(agent)
            elif not self.enforce_limits(agent):
                await self._take_turn(agent)
        return transcript.outcome

    def enforce_limits(self, agent: Agent) -> bool:
        """End the attempt if the supervisor allows no more turns. Returns whether it did."""
        if outcome := self._supervisor.verdict(agent):
            agent.record(AgentEnded(agent=agent.id, outcome=outcome))
        return outcome is not None

    def deliver_notices(self, agent: Agent) -> None:
        """Add unread mail, rules for newly changed files and the supervisor's warning."""
        # Mail is a user message of its own, so that no file or command output can imitate it.
        if mail := agent.unread_mail:
            text = "\n\n".join(f"[Message from {_sender_name(m.sender)}]\n{m.text}" for m in mail)
            read = MailRead(agent=agent.id, count=agent.transcript.mail_read + len(mail))
            agent.record(Told(agent=agent.id, text=text), read)
        if rules := self._unseen_rules(agent):
            agent.record(Told(agent=agent.id, text=rules))
        warning = self._supervisor.warning(agent)
        if warning and agent.transcript.messages[-1:] != [{"role": "user", "content": warning}]:
            agent.record(Told(agent=agent.id, text=warning))

    async def _take_turn(self, agent: Agent) -> None:
        self.deliver_notices(agent)
        try:
            reply = await self._request_reply(agent)
        except (ContextOverflowError, OutputLimitError, RequestError) as error:
            retry = NextStep(kind="retry_with_model", subject=agent.task)
            rejected = "" if isinstance(error, OutputLimitError) else "rejected the request: "
            end_with_model_failure(agent, f"{rejected}{error}", retry)
            return
        events: list[Event] = [Replied(agent=agent.id, message=reply.message, cut=reply.truncated)]
        if not reply.message.get("tool_calls"):
            events.append(_event_for_text_reply(agent, reply))
        agent.record(*events)

    async def _request_reply(self, agent: Agent) -> Reply:
        if self._compressor.is_due(agent):
            await self._compressor.compress(agent)
        try:
            return await self._gateway.complete(agent.request())
        except ContextOverflowError:
            if not await self._compressor.compress(agent, keep_latest=False):
                raise
            return await self._gateway.complete(agent.request())

    async def run_pending_call(self, agent: Agent) -> None:
        """Run the agent's first pending tool call, and journal the result."""
        call = agent.transcript.pending[0]["function"]
        agent.result_limit = self._compressor.result_limit(agent)
        try:
            if call["name"] in agent.role.ending_tools and self._unseen_rules(agent):
                raise ToolError("Not run. First check your work against the rules that follow.")
            answer = await _call_tool(agent, call["name"], call["arguments"])
        except ToolError as error:
            result, mark = ToolResult(f"Error: {error}"), None
        else:
            result = ToolResult(answer) if isinstance(answer, str) else answer
            mark = _progress_mark(agent, call["name"], result)
        text = abridge(result.text or "(nothing)", agent.result_limit)
        events = list(result.events)
        if result.outcome:
            events.append(AgentEnded(agent=agent.id, outcome=result.outcome))
        answered = CallAnswered(
            agent=agent.id, text=text, mark=mark, images=tuple(result.images), failed=result.failed
        )
        agent.record(answered, *events)


def end_with_model_failure(agent: Agent, problem: str, next_step: NextStep) -> None:
    """Fail the attempt because of its model or harness, whose name goes before `problem`."""
    outcome = failed_outcome("model", f"{agent.model} {problem}", next_step)
    agent.record(AgentEnded(agent=agent.id, outcome=outcome))


async def _call_tool(agent: Agent, name: str, arguments: str) -> str | ToolResult:
    transcript, tools = agent.transcript, agent.role.tools
    if transcript.outcome:
        raise ToolError("Not run: it came after the call that ended your attempt.")
    if transcript.cut and len(transcript.pending) == 1:
        raise ToolError(f"{_TRUNCATED}, so this call was not run. {_SEND_LESS}")
    if name not in tools:
        known = ", ".join(tools) or "none; answer in plain text"
        raise ToolError(f"There is no tool `{name}`.{did_you_mean(name, tools)} Yours: {known}.")
    if name in agent.role.ending_tools and transcript.has_failed_call:
        raise ToolError(f"Not run, since an earlier call failed. Fix that, then call `{name}`.")
    return await tools[name].function(agent, **tools[name].parse(arguments))


def _event_for_text_reply(agent: Agent, reply: Reply) -> Event:
    text = text_of(reply.message).strip()
    if agent.role.answers and text and not reply.correction:
        return AgentEnded(agent=agent.id, outcome=Outcome(state="landed", summary=text))
    if reply.truncated:
        return Told(agent=agent.id, text=f"{_TRUNCATED}. {_SEND_LESS}")
    if agent.role.answers:
        return Told(agent=agent.id, text=reply.correction or EMPTY_REPLY)
    last = agent.role.ending_tools[0]
    nudge = f"Nobody reads plain text here. Call a tool, or `{last}` if your work is complete."
    return Told(agent=agent.id, text=reply.correction or nudge)


def _progress_mark(agent: Agent, tool: str, result: ToolResult) -> str:
    """A hash of the call's result, by which the supervisor spots repeats.

    Timings and addresses are left out, since they differ on every run.
    """
    # New mail counts as progress.
    situation = f"{agent.draft.fingerprint}\0{agent.transcript.mail_read}"
    images = "".join(image.id for image in result.images)
    key = f"{tool}\0{situation}\0{_TIMINGS.sub('', result.text)}{images}"
    return hashlib.sha1(key.encode(errors="replace")).hexdigest()[:12]


def _sender_name(sender: str) -> str:
    return {USER: "the user", DAEMON: "Coase"}.get(sender, f"task `{sender}`")
