"""Summarises an agent's older turns when its history nears the context limit."""

import contextlib

from coase.agents.agent import MAX_RESULT_CHARACTERS, Agent, Role
from coase.agents.gateway import ModelGateway
from coase.journal.transcript import Transcript
from coase.models.errors import OutputLimitError
from coase.models.messages import Request, text_of
from coase.records.text import abridge
from coase.records.turns import Compressed

_COMPRESS_AT_FRACTION = 0.85
_HEADING = "# Your work so far\n\nYour earlier turns no longer fit. This summary replaces them.\n\n"


class Compressor:
    """Never changes the system prompt or the opening message, which has the brief and decisions."""

    def __init__(self, gateway: ModelGateway, role: Role, model: str) -> None:
        self._gateway = gateway
        self._role = role
        self._model = model

    def result_limit(self, agent: Agent) -> int:
        """The most characters that one tool result may take in this agent's context."""
        return min(MAX_RESULT_CHARACTERS, self._gateway.max_prompt_characters(agent.model) // 4)

    def is_due(self, agent: Agent) -> bool:
        limit = _COMPRESS_AT_FRACTION * self._gateway.max_prompt_tokens(agent.model)
        return self._gateway.estimate_tokens(agent.request()) > limit

    async def compress(self, agent: Agent, *, keep_latest: bool = True) -> bool:
        """Returns whether there was anything to compress."""
        transcript = agent.transcript
        allowance = self._gateway.max_prompt_characters(agent.model) // 8
        first_kept = _first_kept_index(transcript, allowance if keep_latest else 0)
        if first_kept <= transcript.summarised:
            return False
        text = await self._summarise(agent, first_kept, words=min(allowance // 8, 1200))
        summary = _HEADING + abridge(text, allowance)
        if agent.draft.edits:
            summary += abridge(f"\n\nFiles you have changed: {', '.join(agent.draft.edits)}", 2000)
        agent.record(
            Compressed(agent=agent.id, summary=summary, kept=len(transcript.messages) - first_kept)
        )
        return True

    async def _summarise(self, agent: Agent, first_kept: int, words: int) -> str:
        """The compressor's summary. If it gives none, the turns themselves, to be abridged."""
        with contextlib.suppress(OutputLimitError):
            reply = await self._gateway.complete(self._request(agent, first_kept, words))
            if text := text_of(reply.message).strip():
                return text
        transcript = agent.transcript
        turns = transcript.as_text(transcript.summarised, first_kept)
        return f"{transcript.summary.removeprefix(_HEADING)}\n\n{turns}".strip()

    def _request(self, agent: Agent, first_kept: int, words: int) -> Request:
        transcript, room = agent.transcript, self._gateway.max_prompt_characters(self._model)
        assert transcript.start
        parts = (
            abridge(transcript.start.opening, room // 5),
            transcript.summary,
            "# The turns to compress",
            abridge(transcript.as_text(transcript.summarised, first_kept), room // 2),
            f"Write the summary now, in at most {words} words.",
        )
        messages = [
            {"role": "system", "content": self._role.prompt},
            {"role": "user", "content": "\n\n".join(filter(None, parts))},
        ]
        role = self._role
        return Request(self._model, role.name, agent.task, messages, effort_from=role.effort_from)


def _first_kept_index(transcript: Transcript, allowance: int) -> int:
    """The index of the first message to keep: always a reply, so that no result loses its call."""
    first_kept = len(transcript.messages)
    for index in range(first_kept - 1, transcript.summarised, -1):
        reasoning = transcript.messages[index].get("reasoning_content") or ""  # It may be kept.
        allowance -= len(transcript.as_text(index, index + 1)) + len(reasoning)
        if allowance < 0:
            break
        if transcript.messages[index]["role"] == "assistant":
            first_kept = index
    return first_kept
