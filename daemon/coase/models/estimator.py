"""Estimates a prompt's tokens without a tokenizer.

A byte never makes more than one token, so the byte count is an upper bound, but about four times
too high. A history only grows, though, and the provider counted the last prompt exactly. So only
the messages added since then are measured in bytes.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import LRUCache

from coase.models.messages import Message, Request, ToolSpec

_TYPICAL_BYTES_PER_TOKEN = 3.5
# Providers add tokens of their own: a preamble on how to call tools, and separators between parts.
_PREAMBLE_TOKENS = 1000
_FRAMING_TOKENS = 32
_MAX_CONVERSATIONS = 4096


@dataclass(frozen=True, slots=True)
class TokenEstimate:
    likely: int
    at_most: int


@dataclass(frozen=True, slots=True)
class _CountedPrompt:
    messages: list[Message]
    tools: list[ToolSpec]
    tokens: int

    def is_prefix_of(self, request: Request) -> bool:
        start = request.messages[: len(self.messages)]
        return list(start) == self.messages and list(request.tools) == self.tools


class TokenEstimator:
    def __init__(self) -> None:
        self._last: LRUCache[tuple[str, str, str], _CountedPrompt] = LRUCache(_MAX_CONVERSATIONS)

    def estimate(self, request: Request) -> TokenEstimate:
        last = self._last.get(_conversation_key(request))
        if last and last.is_prefix_of(request):
            return _extend(last.tokens, last.tokens, request.messages[len(last.messages) :])
        return _extend(0, _PREAMBLE_TOKENS, [*request.messages, *request.tools])

    def record_count(self, request: Request, tokens: int) -> None:
        """Remember what the provider counted for this prompt."""
        counted = _CountedPrompt(list(request.messages), list(request.tools), tokens)
        self._last[_conversation_key(request)] = counted


def _conversation_key(request: Request) -> tuple[str, str, str]:
    return request.model, request.role, request.task


def _extend(likely: int, at_most: int, parts: Sequence[object]) -> TokenEstimate:
    size = len(json.dumps(parts, ensure_ascii=False).encode(errors="replace"))
    return TokenEstimate(
        likely=likely + round(size / _TYPICAL_BYTES_PER_TOKEN),
        at_most=at_most + size + _FRAMING_TOKENS * len(parts),
    )
