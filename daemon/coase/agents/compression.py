"""A history that nears the context limit becomes a summary, and its latest turns."""

from coase.agents.agent import Agent, Role
from coase.agents.gateway import ModelGateway
from coase.journal.transcript import Transcript
from coase.models.messages import Request, text_of
from coase.records.text import abridge
from coase.records.turns import Compressed

_FULL = 0.85
_MAX_ANSWER = 40_000
_HEADING = "# Your work so far\n\nYour earlier turns no longer fit. This stands for them.\n\n"


class Compressor:
    """The system prompt and the opening, with the brief and the decisions, are never touched."""

    def __init__(self, gateway: ModelGateway, role: Role, model: str) -> None:
        self._gateway = gateway
        self._role = role
        self._model = model

    def answer_limit(self, agent: Agent) -> int:
        """How many characters one tool's answer may take of this agent's context."""
        return min(_MAX_ANSWER, self._gateway.max_prompt_characters(agent.model) // 4)

    def is_due(self, agent: Agent) -> bool:
        return self._gateway.estimate_tokens(
            agent.request()
        ) > _FULL * self._gateway.max_prompt_tokens(agent.model)

    async def compress(self, agent: Agent, *, keep_latest: bool = True) -> bool:
        """Returns whether there was anything to compress."""
        transcript = agent.transcript
        allowance = self._gateway.max_prompt_characters(agent.model) // 8
        cut = _cut(transcript, allowance if keep_latest else 0)
        if cut <= transcript.summarised:
            return False
        reply = await self._gateway.complete(
            self._request(agent, cut, words=min(allowance // 8, 1200))
        )
        summary = _HEADING + abridge(text_of(reply.message), allowance)
        if agent.draft.edits:
            summary += abridge(f"\n\nFiles you have changed: {', '.join(agent.draft.edits)}", 2000)
        agent.record(
            Compressed(agent=agent.id, summary=summary, kept=len(transcript.messages) - cut)
        )
        return True

    def _request(self, agent: Agent, cut: int, words: int) -> Request:
        transcript, room = agent.transcript, self._gateway.max_prompt_characters(self._model)
        assert transcript.start
        parts = (
            abridge(transcript.start.opening, room // 5),
            transcript.summary,
            "# The turns to compress",
            abridge(transcript.as_text(transcript.summarised, cut), room // 2),
            f"Write the summary now, in at most {words} words.",
        )
        messages = [
            {"role": "system", "content": self._role.prompt},
            {"role": "user", "content": "\n\n".join(filter(None, parts))},
        ]
        return Request(self._model, self._role.name, agent.task, messages)


def _cut(transcript: Transcript, allowance: int) -> int:
    """Where the turns that stay begin. Always at a reply, so that no result loses its call."""
    cut = len(transcript.messages)
    for index in range(cut - 1, transcript.summarised, -1):
        allowance -= len(transcript.as_text(index, index + 1))
        if allowance < 0:
            break
        if transcript.messages[index]["role"] == "assistant":
            cut = index
    return cut
