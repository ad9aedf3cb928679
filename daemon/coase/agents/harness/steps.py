"""What a harness does. It all goes through one queue, so that the journal gets it in order."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import anyio


@dataclass(frozen=True, slots=True)
class Said:
    """Part of a message. An empty one is only a sign of life."""

    text: str = ""


@dataclass(frozen=True, slots=True)
class Used:
    """One of the harness's own tools has ended, or was refused."""

    kind: str
    arguments: dict[str, Any]
    output: str
    refused: bool = False


@dataclass(slots=True)
class Called:
    """It calls one of the swarm's tools, and waits for the answer as long as it dares."""

    name: str
    arguments: dict[str, Any]
    waiting: bool = True
    answer: str = ""
    answered: anyio.Event = field(default_factory=anyio.Event)

    def reply(self, text: str) -> None:
        self.answer = text
        self.answered.set()


@dataclass(frozen=True, slots=True)
class Billed:
    usd: float  # For the whole session so far.


@dataclass(frozen=True, slots=True)
class Rested:
    """It has done all that it will do about the last prompt."""


@dataclass(frozen=True, slots=True)
class Broke:
    error: "HarnessError"


Step: TypeAlias = Said | Used | Called | Billed | Rested | Broke


class HarnessError(Exception):
    """The session is over."""


class LostError(HarnessError):
    """The harness ended, or fell silent, in the middle of its work."""


class UnusableError(HarnessError):
    """It does not start, or answers with an error, as when a subscription's limit is reached."""
