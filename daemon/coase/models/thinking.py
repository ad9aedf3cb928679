"""Decides which of a history's thinking goes back to a model, and in what form.

Providers refuse thinking that was signed for another model or another history, and also a history
that lacks thinking which they expect. So each reply is stored with notes on where its thinking is
valid. They are journalled with it, and removed before it is sent.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from coase.journal.transcript import BEFORE_SUMMARY
from coase.models.catalog import Model
from coase.models.messages import Message, Request

_AUTHOR = "written_by"
_FRESH_START = "drops_earlier_thinking"
_SEGMENTS = "segments"
_NOTES = {_AUTHOR, _FRESH_START, _SEGMENTS, BEFORE_SUMMARY}

_EXTRAS = "provider_specific_fields"
_SIGNED = ("thinking_blocks", "reasoning_items")  # Claude's, and those of OpenAI's /responses.
_DETAILS = "reasoning_details"  # OpenRouter's, which wrap the thinking of any provider.
_THINKING = {*_SIGNED, _DETAILS, _EXTRAS, "reasoning_content", _SEGMENTS}
_GEMINI_FORMAT = "google-gemini-v1"
_SIGNATURE_IN_ID = "__thought__"  # litellm appends Gemini's signature to a call's id.
_THINKING_KINDS = {"thinking", "redacted_thinking", "reasoningContent"}
_CALL_KINDS = {"tool_use", "toolUse"}


def annotate(message: Message, model: Model, raw: str, *, fresh_start: bool) -> Message:
    """A reply as it is stored. `raw` is the provider's own response.

    `fresh_start` says that it answers a history whose thinking had to be dropped.
    """
    message = _lift_extras(message)
    if has_thinking(message):
        message[_AUTHOR] = model.name
    if fresh_start:
        message[_FRESH_START] = model.name
    if message.get("thinking_blocks") and len(segments := _segments_in(raw)) > 1:
        message[_SEGMENTS] = segments
    return message


def has_thinking(message: Message) -> bool:
    calls = message.get("tool_calls") or ()
    return any(map(message.get, _THINKING)) or any(call.get(_EXTRAS) for call in calls)


def valid_history(request: Request, model: Model, *, fresh_start: bool = False) -> list[Message]:
    """The request's messages, with only the thinking that is valid for this model now."""
    messages = request.messages
    starts = (n for n, message in enumerate(messages) if message.get(_FRESH_START) == model.name)
    first_valid = len(messages) if fresh_start else max(starts, default=0)
    history: list[Message] = []
    renamed: dict[str, str] = {}
    for index, message in enumerate(messages):
        if message["role"] == "tool" and message["tool_call_id"] in renamed:
            message = {**message, "tool_call_id": renamed[message["tool_call_id"]]}
        elif message["role"] == "assistant":
            if index < first_valid or message.get(_AUTHOR, request.model) != model.name:
                renamed = {c["id"]: _unsigned_id(c["id"]) for c in message.get("tool_calls") or ()}
                message = without_thinking(message)
            elif message.get(BEFORE_SUMMARY) and "gemini" not in model.route:
                message = _after_compression(_lift_extras(message))
        history.append(message)
    return history


def without_thinking(message: Message) -> Message:
    plain = {key: value for key, value in message.items() if key not in _THINKING}
    if calls := message.get("tool_calls"):
        plain["tool_calls"] = [
            {"id": _unsigned_id(call["id"]), "type": "function", "function": call["function"]}
            for call in calls
        ]
    return plain


def for_the_wire(messages: Sequence[Message], model: Model) -> list[Message]:
    """The messages without their notes, and with their thinking where the provider expects it."""
    sent: list[Message] = []
    for message in messages:
        plain = {key: value for key, value in message.items() if key not in _NOTES}
        if message["role"] != "assistant":
            sent.append(plain)
        elif segments := message.get(_SEGMENTS):
            sent += _in_original_order(plain, segments)
        else:
            sent.append(_with_required_thinking(_lift_extras(plain), model))
    return sent


def can_think(messages: Sequence[Message], model: Model) -> bool:
    """Claude with a thinking budget refuses to start thinking in the middle of its tool calls."""
    if not model.thinks_on_a_budget:
        return True
    replies = [message for message in messages if message["role"] == "assistant"]
    return not (replies and replies[-1].get("tool_calls")) or any(map(has_thinking, replies))


def _lift_extras(message: Message) -> Message:
    """litellm files `reasoning_details` where OpenRouter does not look, among copies and nulls."""
    extras = {k: v for k, v in (message.get(_EXTRAS) or {}).items() if v and k not in _SIGNED}
    lifted = {key: value for key, value in message.items() if key != _EXTRAS}
    if _DETAILS in extras:
        lifted[_DETAILS] = extras.pop(_DETAILS)
    if extras.get("reasoning") == message.get("reasoning_content"):
        extras.pop("reasoning", None)
    return {**lifted, _EXTRAS: extras} if extras else lifted


def _after_compression(message: Message) -> Message:
    """Drop thinking that is signed together with the history before it, which has changed.

    Gemini's signatures and DeepSeek's plain reasoning are still valid, and are still required.
    """
    formats = {detail.get("format") or "" for detail in message.get(_DETAILS) or ()}
    is_bound = any(each.startswith("anthropic") for each in formats)
    return without_thinking(message) if is_bound or any(map(message.get, _SIGNED)) else message


def _with_required_thinking(message: Message, model: Model) -> Message:
    """Add the placeholder that a provider accepts for thinking that is missing."""
    if model.access.provider == "deepseek" and model.reasons:
        return {**message, "reasoning_content": message.get("reasoning_content") or " "}
    calls = message.get("tool_calls")
    if calls and model.route.startswith("openrouter/") and "gemini" in model.route:
        skip = {"type": "reasoning.encrypted", "data": "skip_thought_signature_validator"}
        placeholder = {**skip, "id": calls[0]["id"], "format": _GEMINI_FORMAT, "index": 0}
        return {**message, _DETAILS: message.get(_DETAILS) or [placeholder]}
    return message


def _unsigned_id(call_id: str) -> str:
    return call_id.partition(_SIGNATURE_IN_ID)[0]


def _segments_in(raw: str) -> list[dict[str, Any]]:
    """Divide a response into runs of thinking, one text and calls, which is litellm's order."""
    segments: list[dict[str, Any]] = []
    for kind, text in _blocks_in(raw):
        last = segments[-1] if segments else None
        if last is None or (kind not in _CALL_KINDS and (last["text"] or last["calls"])):
            segments.append(last := {"thinking": 0, "text": "", "calls": 0})
        last["thinking"] += kind in _THINKING_KINDS
        last["text"] += text
        last["calls"] += kind in _CALL_KINDS
    # Providers refuse a reply that ends in thinking, as a truncated one can.
    return [segment for segment in segments if segment["text"] or segment["calls"]]


def _blocks_in(raw: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each block, in the format of Anthropic or Bedrock."""
    match json.loads(raw) if raw.lstrip().startswith("{") else None:
        case {"content": [*blocks]} | {"output": {"message": {"content": [*blocks]}}}:
            pairs = [(b.get("type") or next(iter(b), ""), b.get("text", "")) for b in blocks]
        case _:
            pairs = []
    return ((k, text) for k, text in pairs if text.strip() or k in _THINKING_KINDS | _CALL_KINDS)


def _in_original_order(message: Message, segments: list[dict[str, Any]]) -> Iterator[Message]:
    """One message for each segment. litellm joins them, and keeps their order."""
    thinking, calls = message["thinking_blocks"], message.get("tool_calls", [])
    for segment in segments:
        n, m = segment["thinking"], segment["calls"]
        parts = {
            "thinking_blocks": thinking[:n],
            "content": segment["text"],
            "tool_calls": calls[:m],
        }
        thinking, calls = thinking[n:], calls[m:]
        yield {"role": "assistant", **{name: part for name, part in parts.items() if part}}
