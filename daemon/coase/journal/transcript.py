"""One agent's state, computed by applying its events in order."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from coase.journal.store import Journal
from coase.records import turns
from coase.records.events import Event
from coase.records.files import File
from coase.records.tasks import Outcome

BEFORE_SUMMARY = "before_summary"
"""Set on a reply that was written under an earlier history, which some thinking is signed for."""


@dataclass
class Transcript:
    """An agent's messages, its pending tool calls and its draft."""

    start: turns.AgentStarted | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)  # After the opening; only grows.
    summary: str = ""
    summarised: int = 0  # The summary stands for this many of the messages.
    compressed_at: int = 0  # How many there were when it was written.

    turn: int = 0
    calls: list[dict[str, Any]] = field(default_factory=list)  # Of the latest reply.
    answered: int = 0
    cut: bool = False
    marks: list[list[str | None]] = field(default_factory=list)  # By turn, in this attempt.
    mail_read: int = 0
    outcome: Outcome | None = None

    base: str = ""
    edits: dict[str, File | None] = field(default_factory=dict)
    unread: frozenset[str] = frozenset()

    @classmethod
    def read(cls, journal: Journal, run: str, agent: str) -> Self:
        transcript = cls()
        for entry in journal.entries(run, agent):
            transcript.apply(entry.event)
        return transcript

    @property
    def pending(self) -> list[dict[str, Any]]:
        """The calls of the latest reply that have no answer yet."""
        return self.calls[self.answered :]

    def history(self) -> list[dict[str, Any]]:
        """The messages to send to the model, with the compressed ones replaced by their summary."""
        assert self.start
        opening = "\n\n".join(filter(None, (self.start.opening, self.summary)))
        kept = [
            {**message, BEFORE_SUMMARY: True} if message["role"] == "assistant" else message
            for message in self.messages[self.summarised : self.compressed_at]
        ]
        return [
            {"role": "system", "content": self.start.system},
            {"role": "user", "content": opening},
            *kept,
            *self.messages[self.compressed_at :],
        ]

    def apply(self, event: Event) -> None:
        match event:
            case turns.AgentStarted():
                self.start = event
            case turns.Replied():
                self.messages.append(event.message)
                self.calls, self.answered = event.message.get("tool_calls") or [], 0
                self.turn, self.cut = self.turn + 1, event.cut
                self.marks.append([])
            case turns.CallAnswered():
                self._add_tool_result(event.text)
                self.marks[-1].append(event.mark)
            case turns.Told():
                self._add_user_message(event)
            case turns.MailRead():
                self.mail_read = event.count
            case turns.AgentEnded():
                self.outcome = event.outcome
            case turns.Compressed():
                self.summary, self.compressed_at = event.summary, len(self.messages)
                self.summarised = len(self.messages) - event.kept
            case turns.DraftChanged():
                self._update_draft(event)

    def _add_tool_result(self, text: str) -> None:
        call = self.calls[self.answered]["id"]
        self.messages.append({"role": "tool", "tool_call_id": call, "content": text})
        self.answered += 1

    def _add_user_message(self, event: turns.Told) -> None:
        while event.reopens and self.pending:  # The last attempt was ended from outside.
            self._add_tool_result("Your attempt ended before this call did.")
        self.messages.append({"role": "user", "content": event.text})
        if event.reopens:
            self.outcome, self.marks = None, []

    def _update_draft(self, event: turns.DraftChanged) -> None:
        if event.base:
            self.base, self.edits = event.base, {}
        self.edits.update(event.edits)
        if event.unread is not None:
            self.unread = frozenset(event.unread)

    def as_text(self, first: int = 0, last: int | None = None) -> str:
        """These messages for a reader: a person, or a model that is not the agent itself."""
        return "\n\n".join(map(_as_text, self.messages[first:last]))


def _as_text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if message["role"] != "assistant":
        return f"[{'result' if message['role'] == 'tool' else 'told'}]\n{content}"
    functions = [call["function"] for call in message.get("tool_calls") or []]
    calls = [f"[call] {each['name']}{_readable(each['arguments'])}" for each in functions]
    return "\n".join([f"[said]\n{content}", *calls] if content else calls)


def _readable(arguments: str) -> str:
    """One argument to a line, with text as it is and not as JSON escapes it."""
    try:
        named = json.loads(arguments).items()
    except (ValueError, AttributeError, RecursionError):
        return f" {arguments}"
    return "".join(
        f"\n{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in named
    )
