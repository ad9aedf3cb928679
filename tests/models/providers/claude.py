"""What Claude refuses and replies, in Anthropic's format, whichever provider serves it."""

import re
import uuid

from tests.models.providers.base import is_truncated, require, sign

_EFFORTS = ("low", "medium", "high", "xhigh", "max")


def check(request):
    _check_effort(request)
    messages = request["messages"]
    require(messages[-1]["role"] == "user", "this model does not support prefill")
    unanswered, seen = set(), set()
    for n, message in enumerate(messages):
        blocks = message["content"]
        require(blocks, "all messages must have non-empty content")
        answered = {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"}
        require(answered == unanswered, "each tool_use needs its tool_result next")
        unanswered = {b["id"] for b in blocks if b["type"] == "tool_use"}
        require(not seen & unanswered, "tool_use ids must be unique")
        seen |= unanswered
        require(blocks[-1]["type"] != "thinking", "the final block cannot be `thinking`")
        for position, block in enumerate(blocks):
            _check_block(block)
            if block["type"] == "thinking":
                expected = _signature(request["model"], messages[:n], blocks[:position])
                require(block["signature"] == expected, "Invalid `signature` in `thinking` block")


def content(answer, request):
    """The reply's blocks. It thinks again before each further call."""
    blocks = []

    def think():
        if not _has_budget(request) or "thinking" in request:
            signature = _signature(request["model"], request["messages"], blocks)
            blocks.append({"type": "thinking", "thinking": "Let me see.", "signature": signature})

    think()
    if answer.text:
        blocks.append({"type": "text", "text": answer.text})
    for n, call in enumerate(answer.calls):
        if n:
            think()
        id, arguments = call.get("id", f"toolu_{uuid.uuid4().hex}"), call.get("arguments", {})
        blocks.append({"type": "tool_use", "id": id, "name": call["name"], "input": arguments})
    return blocks


def stop_reason(answer):
    if is_truncated(answer):
        return "max_tokens"
    return answer.finish_reason or ("tool_use" if answer.calls else "end_turn")


def _has_budget(request):
    """Older models think only when they are given a number of tokens for it."""
    return "haiku-4-5" in request["model"]


def _signature(model, earlier_messages, earlier_blocks):
    """Thinking is valid only for its own model, after all that came before it."""
    blocks = [*(b for message in earlier_messages for b in message["content"]), *earlier_blocks]
    return sign(model, [b.get("text") or b.get("id") or b["type"] for b in blocks])


def _check_effort(request):
    thinking, effort = request.get("thinking"), request.get("output_config", {}).get("effort")
    require("reasoning_effort" not in request, "reasoning_effort: Extra inputs are not permitted")
    require(request["max_tokens"] <= (64_000 if _has_budget(request) else 128_000), "max_tokens")
    require(effort in (None, *(() if _has_budget(request) else _EFFORTS)), "effort: not supported")
    if not thinking:
        return
    kind = "enabled" if _has_budget(request) else "adaptive"
    require(thinking["type"] == kind, f"thinking.type.{thinking['type']} is not supported")
    if kind == "enabled":
        fits = 1024 <= thinking["budget_tokens"] < request["max_tokens"]
        require(fits, "`max_tokens` must be greater than `thinking.budget_tokens`")
        replies = [m["content"] for m in request["messages"] if m["role"] == "assistant"]
        in_a_tool_loop = replies and replies[-1][-1]["type"] == "tool_use"
        require(
            not in_a_tool_loop or any(blocks[0]["type"] == "thinking" for blocks in replies),
            "a final `assistant` message must start with a thinking block",
        )


def _check_block(block):
    if block["type"] == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    if block["type"] == "tool_use":
        require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id: should match pattern")
        require(block["name"], "tool_use.name: should have at least 1 character")
        require(isinstance(block["input"], dict), "tool_use.input: should be a dictionary")
