"""Scripted models in the streaming formats that real harnesses ask for, on loopback.

Each server reads a request into the chat form that `Scripts` knows, and streams the answer back.
"""

import json
import uuid

from tests.support.model_server import Answer, LoopbackServer, ModelServer, Response


def _events(*events, named=False):
    names = (f"event: {each['type']}\n" if named else "" for each in events)
    lines = (
        f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True)
    )
    return Response("".join(lines).encode(), headers={"Content-Type": "text/event-stream"})


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _text_in(value):
    """All the text in a message, however deeply it is nested."""
    if isinstance(value, dict):
        value = list(value.values())
    return "\n".join(map(_text_in, value)) if isinstance(value, list) else str(value)


class ChatCompletions(ModelServer):
    """OpenAI's older API, for OpenCode."""

    def respond(self, received):
        response = super().respond(received)
        if response.status != 200 or not received.body.get("stream"):
            return response
        whole = response.body | {"object": "chat.completion.chunk"}
        (choice,) = whole["choices"]
        for index, each in enumerate(choice["message"].get("tool_calls", ())):
            each["index"] = index
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        return _events(
            whole | {"choices": [{"index": 0, "delta": choice["message"]}], "usage": None},
            whole | {"choices": [ending]},
        )


class _NativeServer(LoopbackServer):
    """`side_requests` are those that a harness makes for itself, such as to classify a call."""

    def __init__(self, answer):
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.side_requests = []
        self._answer = answer

    def answer(self, body, history, tools):
        """`history` pairs each message with whether the model wrote it."""
        if not tools:
            self.side_requests.append(body)
            return Answer(text="{}")
        messages = [{"role": "system", "content": ""}]
        for from_model, message in history:
            role = "assistant" if from_model else "user"
            if role != messages[-1]["role"]:
                messages.append({"role": role, "content": ""})
            messages[-1]["content"] += f"{_text_in(message)}\n"
        tools = [{"function": {"name": name}} for name in tools]
        return self._answer({"model": "m", "messages": messages, "tools": tools})


class Messages(_NativeServer):
    """Anthropic's API, for Claude Code."""

    def respond(self, received):
        if received.path.partition("?")[0] != "/v1/messages":
            return Response({}, 404)
        body = received.body
        history = [(each["role"] == "assistant", each["content"]) for each in body["messages"]]
        answer = self.answer(body, history, [tool["name"] for tool in body.get("tools", ())])
        blocks = [
            (
                {"type": "tool_use", "id": _id("toolu"), "name": call["name"], "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])},
            )
            for call in answer.calls
        ]
        if answer.text:
            said = {"type": "text_delta", "text": answer.text}
            blocks.insert(0, ({"type": "text", "text": ""}, said))
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": []}
        events = [
            {"type": "message_start", "message": message | {"model": body["model"], "usage": usage}}
        ]
        for index, (block, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        ending = {"stop_reason": "tool_use" if answer.calls else "end_turn"}
        events += [{"type": "message_delta", "delta": ending, "usage": usage}]
        return _events(*events, {"type": "message_stop"}, named=True)


class Responses(_NativeServer):
    """OpenAI's newer API, for Codex. A call whose arguments are text goes to a free-form tool."""

    def respond(self, received):
        if received.path != "/v1/responses":
            return Response({}, 404)
        body = received.body
        history = [
            (each.get("role") == "assistant" or each["type"].endswith("_call"), each)
            for each in body["input"]
        ]
        answer = self.answer(body, history, [tool.get("name") for tool in body.get("tools", ())])
        items = [self._call(**call) for call in answer.calls]
        if answer.text:
            content = [{"type": "output_text", "text": answer.text}]
            items.insert(0, {"type": "message", "role": "assistant", "content": content})
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        response = {"id": _id("resp"), "usage": usage}
        events = [{"type": "response.created", "response": response}]
        for item in (each | {"id": _id("item")} for each in items):
            events.append({"type": "response.output_item.added", "item": item})
            if item["type"] == "message":
                events.append({"type": "response.output_text.delta", "delta": answer.text})
            events.append({"type": "response.output_item.done", "item": item})
        return _events(*events, {"type": "response.completed", "response": response}, named=True)

    def _call(self, name, arguments):
        namespace, _, name = name.rpartition(".")
        call = {"call_id": _id("call"), "name": name, "namespace": namespace or None}
        if isinstance(arguments, str):
            return call | {"type": "custom_tool_call", "input": arguments}
        return call | {"type": "function_call", "arguments": json.dumps(arguments)}


class GenerateContent(_NativeServer):
    """Google's API, for Gemini CLI."""

    def respond(self, received):
        body = received.body
        if "enerateContent" not in received.path:
            return Response({}, 404)
        history = [(each["role"] == "model", each["parts"]) for each in body["contents"]]
        declared = (tool.get("functionDeclarations", ()) for tool in body.get("tools", ()))
        answer = self.answer(body, history, [each["name"] for some in declared for each in some])
        parts = [{"text": answer.text}] if answer.text else []
        parts += [
            {"functionCall": {"name": c["name"], "args": c["arguments"]}} for c in answer.calls
        ]
        reply = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10},
        }
        return _events(reply) if "stream" in received.path else Response(reply)
