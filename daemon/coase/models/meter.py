"""The size of a prompt, without a tokenizer.

No tokenizer makes more than one token of a byte, so bytes are a true bound, but four times too
high. A history only grows, though, and the provider has counted its last prompt exactly. So only
what is new since then is measured in bytes.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import LRUCache

from coase.models.messages import Message, Request, ToolSpec

_USUAL_BYTES_PER_TOKEN = 3.5
# What providers add in their own words: a preamble on how to call tools, and marks between parts.
_PREAMBLE_TOKENS = 1000
_FRAMING_TOKENS = 32
_CONVERSATIONS = 4096


@dataclass(frozen=True, slots=True)
class Size:
    """Tokens in a prompt."""

    likely: int
    at_most: int


@dataclass(frozen=True, slots=True)
class _Counted:
    messages: list[Message]
    tools: list[ToolSpec]
    tokens: int

    def begins(self, request: Request) -> bool:
        start = request.messages[: len(self.messages)]
        return list(start) == self.messages and list(request.tools) == self.tools


class Meter:
    def __init__(self) -> None:
        self._last: LRUCache[tuple[str, str, str], _Counted] = LRUCache(_CONVERSATIONS)

    def measure(self, request: Request) -> Size:
        last = self._last.get(_conversation(request))
        if last and last.begins(request):
            return _grown(last.tokens, last.tokens, request.messages[len(last.messages) :])
        tools = [[tool.name, tool.description, tool.parameters] for tool in request.tools]
        return _grown(0, _PREAMBLE_TOKENS, [*request.messages, *tools])

    def learn(self, request: Request, tokens: int) -> None:
        """Remember what the provider counted for this prompt."""
        counted = _Counted(list(request.messages), list(request.tools), tokens)
        self._last[_conversation(request)] = counted


def _conversation(request: Request) -> tuple[str, str, str]:
    return request.model, request.role, request.task


def _grown(likely: int, at_most: int, parts: Sequence[object]) -> Size:
    size = len(json.dumps(parts, ensure_ascii=False).encode(errors="replace"))
    return Size(
        likely=likely + round(size / _USUAL_BYTES_PER_TOKEN),
        at_most=at_most + size + _FRAMING_TOKENS * len(parts),
    )
