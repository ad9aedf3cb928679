"""One agent's state, computed by applying its events in order."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from coase.journal.store import Journal
from coase.records import turns
from coase.records.events import Event
from coase.records.files import File
from coase.records.images import Image
from coase.records.tasks import Outcome
from coase.records.text import abridge_longest

BEFORE_SUMMARY = "before_summary"
"""Set on a reply that was written under an earlier history, which some thinking is signed for."""
IMAGES = "images"
"""The key of a message's images. Its content is always text."""

_DROPPED = "They were dropped to save room. `read` or `spec` shows one again."


@dataclass
class Transcript:
    """An agent's messages, its pending tool calls and its draft."""

    start: turns.AgentStarted | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)  # After the opening; only grows.
    summary: str = ""
    summarised: int = 0  # The summary stands for this many of the messages.
    compressed_at: int = 0  # How many there were when the history was last rewritten.
    images_from: int | None = None  # If set, the opening and the messages before this lost theirs.

    turn: int = 0
    calls: list[dict[str, Any]] = field(default_factory=list)  # Of the latest reply.
    answered: int = 0
    call_was_sent: bool = False  # The first pending one.
    has_failed_call: bool = False  # In the latest reply.
    cut: bool = False
    marks: list[list[str | None]] = field(default_factory=list)  # By turn, in this attempt.
    mail_read: int = 0
    outcome: Outcome | None = None
    background: tuple[str, ...] = ()  # The commands that the agent believes are running.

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

    def history(self, opening_images: Sequence[Image] = ()) -> list[dict[str, Any]]:
        """The messages to send to the model, with the compressed ones replaced by their summary."""
        assert self.start
        text = "\n\n".join(filter(None, (self.start.opening, self.summary)))
        opening = _with_images({"role": "user", "content": text}, opening_images)
        kept = [
            {**message, BEFORE_SUMMARY: True} if message["role"] == "assistant" else message
            for message in self.messages[self.summarised : self.compressed_at]
        ]
        history = [opening, *kept, *self.messages[self.compressed_at :]]
        if self.images_from is not None:
            dropped = 1 + max(self.images_from - self.summarised, 0)
            history[:dropped] = (without_images(each, _DROPPED) for each in history[:dropped])
        return [{"role": "system", "content": self.start.system}, *history]

    def apply(self, event: Event) -> None:
        match event:
            case turns.AgentStarted():
                self.start = event
            case turns.Replied():
                self.messages.append(event.message)
                self.calls, self.answered = event.message.get("tool_calls") or [], 0
                self.turn, self.cut = self.turn + 1, event.cut
                self.marks.append([])
                self.has_failed_call = False
            case turns.CallSent() | turns.CallAnswered():
                self._advance_call(event)
            case turns.Told():
                self._add_user_message(event)
            case turns.MailRead():
                self.mail_read = event.count
            case turns.AgentEnded():
                self.outcome = event.outcome
            case turns.Compressed() | turns.ImagesDropped():
                self._shorten(event)
            case turns.BackgroundChanged():
                self.background = event.commands
            case turns.DraftChanged():
                self._update_draft(event)

    def _advance_call(self, event: turns.CallSent | turns.CallAnswered) -> None:
        if isinstance(event, turns.CallSent):
            self.call_was_sent = True
        else:
            self._add_tool_result(event.text, event.images)
            self.marks[-1].append(event.mark)
            self.has_failed_call |= event.failed or event.mark is None

    def _add_tool_result(self, text: str, images: Sequence[Image] = ()) -> None:
        call = self.calls[self.answered]["id"]
        result = {"role": "tool", "tool_call_id": call, "content": text}
        self.messages.append(_with_images(result, images))
        self.answered, self.call_was_sent = self.answered + 1, False

    def _add_user_message(self, event: turns.Told) -> None:
        while event.reopens and self.pending:  # The last attempt was ended from outside.
            self._add_tool_result("Your attempt ended before this call did.")
        self.messages.append({"role": "user", "content": event.text})
        if event.reopens:
            self.outcome, self.marks = None, []

    def _shorten(self, event: turns.Compressed | turns.ImagesDropped) -> None:
        self.compressed_at = len(self.messages)
        if isinstance(event, turns.Compressed):
            self.summary, self.summarised = event.summary, len(self.messages) - event.kept
        else:
            self.images_from = len(self.messages) - event.kept

    def _update_draft(self, event: turns.DraftChanged) -> None:
        if event.base:
            self.base, self.edits = event.base, {}
        self.edits.update(event.edits)
        if event.unread is not None:
            self.unread = frozenset(event.unread)

    def as_text(self, first: int = 0, last: int | None = None, limit: int = sys.maxsize) -> str:
        """These messages for a reader: a person, or a model that is not the agent itself."""
        texts = [_as_text(each) for each in self.messages[first:last]]
        return "\n\n".join(abridge_longest(texts, limit))


def without_images(message: dict[str, Any], reason: str) -> dict[str, Any]:
    """The message with a note in place of its images."""
    if IMAGES not in message:
        return message
    plain = {key: value for key, value in message.items() if key != IMAGES}
    names = ", ".join(image.name for image in message[IMAGES])
    return {**plain, "content": f"{plain['content']}\n\n[Images not shown: {names}. {reason}]"}


def _with_images(message: dict[str, Any], images: Sequence[Image]) -> dict[str, Any]:
    return {**message, IMAGES: tuple(images)} if images else message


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
