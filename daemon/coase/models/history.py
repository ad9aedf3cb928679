"""Repairs a history so that every provider accepts it, whatever a model put in it.

A message is repaired the same way each time it is sent, so caches and signatures still match.
"""

import re
from collections.abc import Sequence
from typing import Any

import pydantic_core

from coase.models.messages import Message, text_of
from coase.models.thinking import without_thinking

_INVALID_NAME_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME_LENGTH = 64


def sanitize(messages: Sequence[Message]) -> list[Message]:
    """Copy the messages so that none is empty, and each call is well formed and has one result."""
    sent: list[Message] = []
    unanswered: list[str] = []
    for message in map(_repair_message, messages):
        if message["role"] == "tool" and message["tool_call_id"] in unanswered:
            unanswered.remove(message["tool_call_id"])
            sent.append(message)
            continue
        sent += map(_placeholder_result, unanswered)
        unanswered = [call["id"] for call in message.get("tool_calls", ())]
        is_orphan = message["role"] == "tool"
        sent.append({"role": "user", "content": message["content"]} if is_orphan else message)
    return [*sent, *map(_placeholder_result, unanswered)]


def without_surrogates(text: str) -> str:
    """Replace lone surrogates, which come from broken escapes and from invalid UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _repair_message(message: Message) -> Message:
    text, calls = without_surrogates(text_of(message)), message.get("tool_calls")
    repaired = {k: v for k, v in message.items() if k not in ("content", "tool_calls")}
    if calls:
        repaired["tool_calls"] = [_repair_call(call) for call in calls]
    if text and not text.isspace():
        repaired["content"] = text
    elif not calls:  # Providers also refuse a message that holds only thinking.
        return {**without_thinking(repaired), "content": "(empty)"}
    return repaired


def _repair_call(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    function = {
        "name": _INVALID_NAME_CHARACTER.sub("_", name)[:_MAX_NAME_LENGTH] or "unnamed",
        "arguments": arguments if _is_an_object(arguments) else "{}",
    }
    return {**call, "function": function}


def _placeholder_result(call_id: str) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": "This call was not run."}


def _is_an_object(arguments: str) -> bool:
    try:  # Stricter than `json`, as providers are: no NaN and no lone surrogates.
        return isinstance(pydantic_core.from_json(arguments, allow_inf_nan=False), dict)
    except (ValueError, TypeError):
        return False
