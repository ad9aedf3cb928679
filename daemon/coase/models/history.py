"""Makes a history one that every provider accepts, whatever a model put in it.

A message is mended the same way each time that it is sent, so caches and signatures still match.
"""

import re
from collections.abc import Sequence
from typing import Any

import pydantic_core

from coase.models.messages import Message, text_of, without_thinking

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64


def sendable(messages: Sequence[Message]) -> list[Message]:
    """Copies of the messages: none is empty, calls are well formed, and each has one result."""
    sent: list[Message] = []
    unanswered: list[str] = []
    for message in map(_mended, messages):
        if message["role"] == "tool" and message["tool_call_id"] in unanswered:
            unanswered.remove(message["tool_call_id"])
            sent.append(message)
            continue
        sent += map(_not_run, unanswered)
        unanswered = [call["id"] for call in message.get("tool_calls", ())]
        is_orphan = message["role"] == "tool"
        sent.append({"role": "user", "content": message["content"]} if is_orphan else message)
    return [*sent, *map(_not_run, unanswered)]


def encodable(text: str) -> str:
    """Without lone surrogates, which come of broken escapes and of bytes that were not UTF-8."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _mended(message: Message) -> Message:
    text, calls = encodable(text_of(message)), message.get("tool_calls")
    mended = {key: value for key, value in message.items() if key not in ("content", "tool_calls")}
    if calls:
        mended["tool_calls"] = [_mended_call(call) for call in calls]
    if text and not text.isspace():
        mended["content"] = text
    elif not calls:  # Thinking that led to nothing is refused too.
        return {**without_thinking(mended), "content": "(empty)"}
    return mended


def _mended_call(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    function = {
        "name": _NOT_IN_A_NAME.sub("_", name)[:_LONGEST_NAME] or "unnamed",
        "arguments": arguments if _is_an_object(arguments) else "{}",
    }
    return {**call, "function": function}


def _not_run(call_id: str) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": "This call was not run."}


def _is_an_object(arguments: str) -> bool:
    try:  # Stricter than `json`, as providers are: no NaN and no half characters.
        return isinstance(pydantic_core.from_json(arguments, allow_inf_nan=False), dict)
    except (ValueError, TypeError):
        return False
