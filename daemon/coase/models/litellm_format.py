"""Converts a request to litellm's arguments, and litellm's response to a reply."""

import json
from dataclasses import replace
from typing import Any

from coase.models import json_protocol
from coase.models.access import OLLAMA
from coase.models.catalog import Model
from coase.models.errors import RequestError
from coase.models.history import sanitize, without_surrogates
from coase.models.messages import Message, Reply, Request, ToolSpec, text_of
from coase.models.prices import TokenUsage

# For these providers, litellm gives `tool_calls` as the finish reason of a truncated call.
_HIDES_TRUNCATION = {OLLAMA, "gemini", "vertex_ai"}


def arguments_for(request: Request, model: Model) -> dict[str, Any]:
    """Sends few parameters: temperature, tool_choice and the like each fail on some model."""
    arguments: dict[str, Any] = {
        "model": model.route,
        "max_tokens": model.limits.max_output_tokens,
        "timeout": model.timeout,
        "max_retries": 0,  # Each try must have its own reservation.
        **model.access.arguments,
        **_conversation(request, model),
    }
    if model.uses_cache_marks and request.tools:  # Without tools, no later turn reads the cache.
        arguments["cache_control_injection_points"] = _cache_marks(arguments["messages"])
    if model.access.provider == OLLAMA:  # By default it drops the start of a long prompt.
        arguments["num_ctx"] = model.limits.context_window
        arguments["extra_body"] = {"truncate": False, "shift": False}
    return arguments


def parse_usage(response: Any) -> TokenUsage | None:
    usage = getattr(response, "usage", None)
    if not usage or not usage.prompt_tokens:  # litellm fills in zeros for missing figures.
        return None
    details = usage.prompt_tokens_details
    return TokenUsage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cached_tokens=getattr(details, "cached_tokens", 0) or 0,
        cache_write_tokens=getattr(details, "cache_write_tokens", 0) or 0,
    )


def parse_reply(response: Any, request: Request, model: Model) -> Reply:
    choice = response.choices[0]
    message: Message = choice.message.model_dump(exclude_none=True)
    if choice.finish_reason == "content_filter":
        raise RequestError(f"{model.name} declined to answer: its content filter stopped it.")
    truncated = choice.finish_reason == "length" or _reached_output_limit(response, model)
    if request.tools and not model.native_tools:
        reply = json_protocol.parse_reply(text_of(message), request, truncated=truncated)
        return replace(reply, message=_json_copy(reply.message))
    for call in message.get("tool_calls", ()):
        call["function"] = {"name": "", "arguments": "", **call.get("function", {})}
    return Reply(_json_copy(message), truncated=truncated)


def _conversation(request: Request, model: Model) -> dict[str, Any]:
    messages = sanitize(request.messages)
    if not request.tools:  # Anthropic refuses calls to tools that the request does not define.
        return {"messages": json_protocol.to_plain_text(messages)}
    if model.native_tools:
        return {"messages": messages, "tools": _json_copy([_tool(t, model) for t in request.tools])}
    schema = {"name": "reply", "schema": _json_copy(json_protocol.schema_for(request))}
    return {
        "messages": json_protocol.to_plain_text(messages, json_protocol.instructions_for(request)),
        "response_format": {"type": "json_schema", "json_schema": schema},
        "drop_params": True,  # Where a provider takes no schema, only the instructions apply.
    }


def _tool(tool: ToolSpec, model: Model) -> dict[str, Any]:
    function = tool._asdict()
    if model.access.provider in ("openai", "azure"):
        function["strict"] = False  # Otherwise /responses makes optional arguments required.
    return {"type": "function", "function": function}


def _json_copy(value: object) -> Any:
    """A deep copy as plain JSON, which can be journalled, and which litellm may change in place."""
    return json.loads(without_surrogates(json.dumps(value, ensure_ascii=False)))


def _cache_marks(messages: list[Message]) -> list[dict[str, Any]]:
    """Mark the system prompt, the end of the previous turn's prompt, and the end of this one.

    Anthropic looks only 20 blocks back from a mark, and a reply with many calls has more.
    """
    replies = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    ends = {0, len(messages) - 1, *(max(0, n - 1) for n in replies[-1:])}
    return [{"location": "message", "index": index} for index in sorted(ends)]


def _reached_output_limit(response: Any, model: Model) -> bool:
    if model.access.provider not in _HIDES_TRUNCATION or not (usage := parse_usage(response)):
        return False
    room = model.limits.max_output_tokens
    if model.access.provider == OLLAMA:
        room = min(room, model.limits.context_window - usage.input_tokens)
    return usage.output_tokens >= room
