"""The loop that every agent runs: think, act, and journal each step before the next."""

import hashlib
import re
from typing import Protocol

import anyio.lowlevel

from coase.agents.agent import Agent
from coase.agents.compression import Compressor
from coase.agents.gateway import ModelGateway
from coase.agents.tools import ToolError, ToolResult
from coase.journal.ledger import Ledger
from coase.models.errors import ContextOverflowError, RequestError
from coase.models.messages import Reply, text_of
from coase.records.errors import did_you_mean
from coase.records.events import Event
from coase.records.runs import DAEMON, USER
from coase.records.tasks import Outcome
from coase.records.text import abridge
from coase.records.turns import AgentEnded, CallAnswered, MailRead, Replied, Told

_LAST_WORDS = ("finish", "report", "done")
_CUT = "Your reply was cut off at the output limit"
_SMALLER = "Send less at a time: write a long file in parts, with `write` and then `edit`."
_TIMINGS = re.compile(r"\d+(?:[.:]\d+)*\s*(?:[nµum]?s|sec(?:onds)?)\b|0x[0-9a-f]+")


class TurnPolicy(Protocol):
    def verdict(self, agent: Agent) -> Outcome | None:
        """Why the agent gets no further turn, if it does not."""

    def warning(self, agent: Agent) -> str | None:
        """What the agent should hear before its next turn."""


class AgentLoop:
    def __init__(
        self, ledger: Ledger, gateway: ModelGateway, compressor: Compressor, supervisor: TurnPolicy
    ) -> None:
        self._ledger = ledger
        self._gateway = gateway
        self._compressor = compressor
        self._supervisor = supervisor

    async def run(self, agent: Agent) -> Outcome:
        """Go on from wherever the agent's transcript stops, until its attempt ends."""
        transcript = agent.transcript
        while transcript.pending or not transcript.outcome:
            await anyio.lowlevel.checkpoint()
            if transcript.pending:
                await self.act(agent)
            elif verdict := self._supervisor.verdict(agent):
                agent.record(AgentEnded(agent=agent.id, outcome=verdict))
            else:
                await self._think(agent)
        return transcript.outcome

    def alert(self, agent: Agent) -> None:
        """Tell the agent what it should hear before its next turn."""
        # Mail is a turn of its own, so that no file or command output can pass for it.
        if letters := agent.unread_mail:
            text = "\n\n".join(f"[Message from {_name(m.sender)}]\n{m.text}" for m in letters)
            read = MailRead(agent=agent.id, count=agent.transcript.mail_read + len(letters))
            agent.record(Told(agent=agent.id, text=text), read)
        warning = self._supervisor.warning(agent)
        if warning and agent.transcript.messages[-1:] != [{"role": "user", "content": warning}]:
            agent.record(Told(agent=agent.id, text=warning))

    async def _think(self, agent: Agent) -> None:
        self.alert(agent)
        try:
            reply = await self._reply(agent)
        except (ContextOverflowError, RequestError) as error:
            agent.record(AgentEnded(agent=agent.id, outcome=_rejected(agent, error)))
            return
        events: list[Event] = [Replied(agent=agent.id, message=reply.message, cut=reply.cut)]
        if not reply.message.get("tool_calls"):
            events.append(_without_a_call(agent, reply))
        agent.record(*events)

    async def _reply(self, agent: Agent) -> Reply:
        if self._compressor.is_due(agent):
            await self._compressor.compress(agent)
        try:
            return await self._gateway.complete(agent.request())
        except ContextOverflowError:
            if not await self._compressor.compress(agent, keep_latest=False):
                raise
            return await self._gateway.complete(agent.request())

    async def act(self, agent: Agent) -> None:
        """Answer the agent's first pending call."""
        call = agent.transcript.pending[0]["function"]
        try:
            answer = await _perform(agent, call["name"], call["arguments"])
        except ToolError as error:
            result, mark = ToolResult(f"Error: {error}"), None
        else:
            result = ToolResult(answer) if isinstance(answer, str) else answer
            mark = _mark(agent, call["name"], result.text)
        text = abridge(result.text or "(nothing)", self._compressor.answer_limit(agent))
        events = list(result.events)
        if result.outcome:
            events.append(AgentEnded(agent=agent.id, outcome=result.outcome))
        agent.record(CallAnswered(agent=agent.id, text=text, mark=mark), *events)


async def _perform(agent: Agent, name: str, arguments: str) -> str | ToolResult:
    transcript, tools = agent.transcript, agent.role.tools
    if transcript.outcome:
        raise ToolError("Not run: it came after the call that ended your attempt.")
    if transcript.cut and len(transcript.pending) == 1:
        raise ToolError(f"{_CUT}, so this call was not run. {_SMALLER}")
    if name not in tools:
        known = ", ".join(tools) or "none; answer in plain text"
        raise ToolError(f"There is no tool `{name}`.{did_you_mean(name, tools)} Yours: {known}.")
    if name in _LAST_WORDS and None in transcript.marks[-1]:
        raise ToolError(f"Not run, since an earlier call failed. Mend that, then call `{name}`.")
    return await tools[name].function(agent, **tools[name].parse(arguments))


def _without_a_call(agent: Agent, reply: Reply) -> Event:
    text = text_of(reply.message).strip()
    if agent.role.answers and text and not reply.problem:
        return AgentEnded(agent=agent.id, outcome=Outcome(state="landed", summary=text))
    if reply.cut:
        return Told(agent=agent.id, text=f"{_CUT}. {_SMALLER}")
    if agent.role.answers:
        return Told(agent=agent.id, text=reply.problem or "Your reply was empty. Give your answer.")
    last = next(name for name in _LAST_WORDS if name in agent.role.tools)
    nudge = f"Nobody reads plain text here. Call a tool, or `{last}` if your work is complete."
    return Told(agent=agent.id, text=reply.problem or nudge)


def _mark(agent: Agent, tool: str, text: str) -> str:
    """What a call came to, apart from timings and addresses, which differ on every run."""
    situation = f"{agent.draft.fingerprint}\0{agent.transcript.mail_read}"  # A message is news.
    essence = f"{tool}\0{situation}\0{_TIMINGS.sub('', text)}"
    return hashlib.sha1(essence.encode(errors="replace")).hexdigest()[:12]


def _name(sender: str) -> str:
    return {USER: "the user", DAEMON: "Coase"}.get(sender, f"task `{sender}`")


def _rejected(agent: Agent, error: Exception) -> Outcome:
    return Outcome(
        state="failed",
        failure_class="model",
        stop_reason="error_threshold",
        blocker=f"{agent.model} would not take the request: {error}",
        next_action=f"Try another model: `coase retry {agent.task} --model MODEL`.",
    )
