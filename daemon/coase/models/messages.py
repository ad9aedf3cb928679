"""What is sent to a model and what comes back, in one form for every provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Message = dict[str, Any]
"""One message in OpenAI's chat form."""

_THINKING = {"thinking_blocks", "reasoning_content", "reasoning_items", "provider_specific_fields"}


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema, written inline: not every provider follows `$ref`."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The model's own text, which need not be JSON."""


@dataclass(frozen=True, slots=True)
class Request:
    """One turn's question. `role` and `task` say whose money it spends."""

    model: str
    role: str
    task: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    must_call: bool = False
    """Plain text is no answer. Only the JSON protocol can hold a model to that."""


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    """To be replayed as it is: providers refuse a history that has lost its thinking."""
    cut: bool = False
    """The output limit ended it, so its last call may be incomplete."""
    problem: str | None = None
    """A correction for the model, when it wrote a call that could not be read."""


def calls_in(message: Message) -> list[ToolCall]:
    return [
        ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in message.get("tool_calls") or ()
    ]


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


def without_thinking(message: Message) -> Message:
    """For a message that moves to another conversation: thinking is signed for its own."""
    return {key: value for key, value in message.items() if key not in _THINKING}
