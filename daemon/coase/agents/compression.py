"""Drops an agent's images, then summarises its older turns, as its history nears the limit."""

import contextlib

from coase.agents.agent import MAX_RESULT_CHARACTERS, Agent, Role
from coase.agents.gateway import ModelGateway
from coase.journal.transcript import Transcript
from coase.models.errors import OutputLimitError
from coase.models.messages import Request, images_in, text_of
from coase.records.text import abridge
from coase.records.turns import Compressed, ImagesDropped

_COMPRESS_AT_FRACTION = 0.85
_MAX_IMAGES = 20  # In one request. Beyond it, Claude has tighter limits, and Bedrock refuses.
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
        request = agent.request()
        too_many_images = len(images_in(*request.messages)) > _MAX_IMAGES
        return too_many_images or self._gateway.estimate_tokens(request) > limit

    async def compress(self, agent: Agent, *, keep_latest: bool = True) -> bool:
        """Returns whether there was anything to compress."""
        dropped = _drop_images(agent, keep_unseen=keep_latest)
        if dropped and keep_latest and not self.is_due(agent):
            return True
        transcript = agent.transcript
        allowance = self._gateway.max_prompt_characters(agent.model) // 8
        first_kept = _first_kept_index(transcript, allowance if keep_latest else 0)
        if first_kept <= transcript.summarised:
            return dropped
        text = await self._summarise(agent, first_kept, allowance)
        summary = _HEADING + abridge(text, allowance)
        if agent.draft.edits:
            summary += abridge(f"\n\nFiles you have changed: {', '.join(agent.draft.edits)}", 2000)
        agent.record(
            Compressed(agent=agent.id, summary=summary, kept=len(transcript.messages) - first_kept)
        )
        return True

    async def _summarise(self, agent: Agent, first_kept: int, allowance: int) -> str:
        """The compressor's summary. If it gives none, the turns themselves, each shortened."""
        words = min(allowance // 8, 1200)
        with contextlib.suppress(OutputLimitError):
            reply = await self._gateway.complete(self._request(agent, first_kept, words))
            if text := text_of(reply.message).strip():
                return text
        transcript = agent.transcript
        earlier = abridge(transcript.summary.removeprefix(_HEADING), allowance // 3)
        turns = transcript.as_text(transcript.summarised, first_kept, limit=allowance // 2)
        return f"{earlier}\n\n{turns}".strip()

    def _request(self, agent: Agent, first_kept: int, words: int) -> Request:
        transcript, room = agent.transcript, self._gateway.max_prompt_characters(self._model)
        assert transcript.start
        parts = (
            abridge(transcript.start.opening, room // 5),
            transcript.summary,
            "# The turns to compress",
            transcript.as_text(transcript.summarised, first_kept, limit=room // 2),
            f"Write the summary now, in at most {words} words.",
        )
        messages = [
            {"role": "system", "content": self._role.prompt},
            {"role": "user", "content": "\n\n".join(filter(None, parts))},
        ]
        role = self._role
        return Request(self._model, role.name, agent.task, messages, effort_from=role.effort_from)


def _drop_images(agent: Agent, *, keep_unseen: bool) -> bool:
    """Returns whether any was dropped. Those that came since the last reply are unseen."""
    history, kept = agent.request().messages, 0
    if keep_unseen and not agent.transcript.turn:
        return False
    for message in reversed(history if keep_unseen else ()):
        if message["role"] == "assistant" or len(images_in(*history[-kept - 1 :])) > _MAX_IMAGES:
            break
        kept += 1
    if has_older := bool(images_in(*history[: len(history) - kept])):
        agent.record(ImagesDropped(agent=agent.id, kept=kept))
    return has_older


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
