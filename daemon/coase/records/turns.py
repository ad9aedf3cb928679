"""The events of one agent, from which its history and its draft are rebuilt."""

import base64
import zlib
from typing import Any

from coase.records.events import Event
from coase.records.files import Edits, File
from coase.records.images import Image
from coase.records.record import Record
from coase.records.tasks import Outcome


class AgentEvent(Event):
    agent: str


class AgentStarted(AgentEvent):
    task: str
    role: str
    system: str
    opening: str
    images: tuple[str, ...] = ()  # The ids of the spec's images that go with the opening.


class Replied(AgentEvent):
    message: dict[str, Any]  # Whole, as the provider sent it.
    cut: bool = False


class CallSent(AgentEvent):
    """The pending call is about to have an effect outside the run, so it must not be repeated."""


class CallAnswered(AgentEvent):
    text: str
    mark: str | None = None  # Equal for calls with the same result. None for a refused call.
    images: tuple[Image, ...] = ()
    failed: bool = False  # It ran, and its failure stops a `finish` in the same reply.


class Told(AgentEvent):
    text: str
    reopens: bool = False  # A new attempt begins here.


class MailRead(AgentEvent):
    count: int


class AgentEnded(AgentEvent):
    outcome: Outcome


class Compressed(AgentEvent):
    summary: str
    kept: int  # How many of the latest messages stay as they are.


class ImagesDropped(AgentEvent):
    kept: int  # How many of the latest messages keep theirs.


class BackgroundChanged(AgentEvent):
    commands: tuple[str, ...]  # All that are now running.


class StoredFile(Record):
    mode: int
    packed: str

    @classmethod
    def of(cls, file: File) -> "StoredFile":
        return cls(mode=file.mode, packed=base64.b64encode(zlib.compress(file.content, 1)).decode())

    def unpack(self) -> File:
        return File(zlib.decompress(base64.b64decode(self.packed)), self.mode)


class DraftChanged(AgentEvent):
    base: str | None = None  # If set, the draft restarts from this commit.
    files: tuple[tuple[str, StoredFile | None], ...] = ()
    unread: tuple[str, ...] | None = None  # If set, the files to read before overwriting them.

    @staticmethod
    def pack(edits: Edits) -> tuple[tuple[str, StoredFile | None], ...]:
        return tuple((path, StoredFile.of(file) if file else None) for path, file in edits.items())

    @property
    def edits(self) -> Edits:
        return {path: stored.unpack() if stored else None for path, stored in self.files}
