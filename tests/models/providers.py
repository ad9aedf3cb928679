"""Loopback stand-ins for four providers, each in its own wire format.

They follow the providers' published formats, and refuse the histories that those refuse.
"""

import json
import re
import uuid

from tests.support.model_server import Answer, LoopbackServer, Response

KEY = "made-up-key-0123456789abcdef"
SIGNATURE = "c2lnbmVkIHRob3VnaHQ="
PROMPT_TOKENS, OUTPUT_TOKENS = 1000, 50


class BadRequestError(Exception):
    """The real provider would answer 400."""


def require(condition, reason):
    if not condition:
        raise BadRequestError(reason)


class Provider(LoopbackServer):
    """Gives its `script` in order, then plain text. A step is an Answer or a whole Response."""

    model: str
    cached_tokens = 0

    def __init__(self, *script):
        super().__init__()
        self.script = list(script)
        self.received = []

    @property
    def bodies(self):
        return [received.body for received in self.received]

    def respond(self, received):
        self.received.append(received)
        try:
            self.check(received)
        except BadRequestError as refusal:
            return Response(self.error(400, str(refusal)), 400)
        step = self.script.pop(0) if self.script else Answer(text="Done.")
        step = step() if callable(step) else step
        if isinstance(step, Response):
            return step
        if step.status != 200:
            return Response(self.error(step.status, step.text or "no"), step.status, step.headers)
        return Response(self.reply(step, received.body), fault=step.fault)

    def error(self, status, message):
        return {"error": {"message": message, "type": "error", "code": None}}


def _output_tokens(answer):
    return answer.output_tokens or OUTPUT_TOKENS


def _is_truncated(answer):
    return answer.finish_reason == "length"


def _as_text(call):
    arguments = call.get("arguments", {})
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _with_usage(body, answer, key, usage):
    return body if answer.fault == "no_usage" else {**body, key: usage}


class Anthropic(Provider):
    model = "anthropic/claude-opus-5-5"
    written_to_cache = 0

    @property
    def environ(self):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.origin}

    def check(self, received):
        body = received.body
        require(received.path == "/v1/messages", f"no such path: {received.path}")
        require("max_tokens" in body, "max_tokens: field required")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 cache_control blocks")
        require(body["messages"][-1]["role"] == "user", "this model does not support prefill")
        unanswered, seen = set(), set()
        for message in body["messages"]:
            blocks = message["content"]
            require(blocks, "all messages must have non-empty content")
            answered = {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"}
            require(answered == unanswered, "each tool_use needs its tool_result next")
            unanswered = {b["id"] for b in blocks if b["type"] == "tool_use"}
            require(not seen & unanswered, "tool_use ids must be unique")
            seen |= unanswered
            require(blocks[-1]["type"] != "thinking", "the final block cannot be `thinking`")
            for block in blocks:
                self._check_block(block)

    def _check_block(self, block):
        if block["type"] == "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        if block["type"] == "tool_use":
            require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id: should match pattern")
            require(block["name"], "tool_use.name: should have at least 1 character")
            require(isinstance(block["input"], dict), "tool_use.input: should be a dictionary")

    def error(self, status, message):
        kinds = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
        kinds |= {429: "rate_limit_error", 529: "overloaded_error"}
        return {
            "type": "error",
            "error": {"type": kinds.get(status, "api_error"), "message": message},
        }

    def reply(self, answer, request):
        content = [{"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE}]
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for call in answer.calls:
            id = call.get("id", f"toolu_{uuid.uuid4().hex}")
            arguments = call.get("arguments", {})
            content.append({"type": "tool_use", "id": id, "name": call["name"], "input": arguments})
        reason = (
            "max_tokens" if _is_truncated(answer) else "tool_use" if answer.calls else "end_turn"
        )
        body = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
        body |= {"content": content, "stop_reason": reason, "stop_sequence": None}
        usage = {
            "input_tokens": PROMPT_TOKENS - self.cached_tokens - self.written_to_cache,
            "cache_read_input_tokens": self.cached_tokens,
            "cache_creation_input_tokens": self.written_to_cache,
            "output_tokens": _output_tokens(answer),
        }
        return _with_usage(body, answer, "usage", usage)


class OpenAIChat(Provider):
    model = "openai/gpt-5.4-mini"

    @property
    def environ(self):
        return {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.origin}/v1"}

    def check(self, received):
        require(received.path == "/v1/chat/completions", f"no such path: {received.path}")
        unanswered = set()
        for message in received.body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in unanswered, "a tool message must answer a call")
                unanswered.remove(message["tool_call_id"])
                continue
            require(not unanswered, "tool_calls must be followed by tool messages")
            require(message.get("tool_calls") != [], "tool_calls: empty array")
            calls = message.get("tool_calls") or []
            require(calls or message.get("content"), "content: expected a string")
            for call in calls:
                require(len(call["id"]) <= 40, "tool_calls.id: string too long")
                require(re.fullmatch(r"[\w-]+", call["function"]["name"]), "name: bad pattern")
            unanswered = {call["id"] for call in calls}

    def reply(self, answer, request):
        message = {"role": "assistant", "content": answer.text, "refusal": None, "annotations": []}
        if answer.calls:
            message["tool_calls"] = [
                {
                    "id": call.get("id", f"call_{uuid.uuid4().hex}"),
                    "type": "function",
                    "function": {"name": call["name"], "arguments": _as_text(call)},
                }
                for call in answer.calls
            ]
        reason = answer.finish_reason or ("tool_calls" if answer.calls else "stop")
        body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1}
        body["model"] = request["model"]
        body["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        usage = {
            "prompt_tokens": PROMPT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
            "completion_tokens": _output_tokens(answer),
            "total_tokens": PROMPT_TOKENS + _output_tokens(answer),
        }
        return _with_usage(body, answer, "usage", usage)


class OpenAIResponses(OpenAIChat):
    model = "openai/responses/gpt-6.2-sol"

    def check(self, received):
        require(received.path == "/v1/responses", f"no such path: {received.path}")
        items = received.body["input"]
        kinds = [item.get("type") for item in items]
        calls = [item for item in items if item.get("type") == "function_call"]
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        require(
            [call["call_id"] for call in calls] == [output["call_id"] for output in outputs],
            "No tool output found for function call",
        )
        for call in calls:
            require(re.fullmatch(r"[\w-]+", call["name"]), "name: bad pattern")
        for kind, item in zip(kinds, [*items[1:], {"role": "user"}], strict=True):
            alone = kind == "reasoning" and item.get("role") == "user"
            require(not alone, "Item of type 'reasoning' was provided without its following item")

    def reply(self, answer, request):
        unique = uuid.uuid4().hex
        output = [
            {
                "type": "reasoning",
                "id": f"rs_{unique}",
                "summary": [],
                "encrypted_content": SIGNATURE,
            }
        ]
        if answer.text:
            text = {"type": "output_text", "text": answer.text, "annotations": []}
            message = {"type": "message", "id": f"msg_{unique}", "role": "assistant"}
            output.append({**message, "status": "completed", "content": [text]})
        for n, call in enumerate(answer.calls):
            item = {"type": "function_call", "id": f"fc_{unique}{n}", "status": "completed"}
            item["call_id"] = call.get("id", f"call_{unique}{n}")
            output.append({**item, "name": call["name"], "arguments": _as_text(call)})
        body = {"id": f"resp_{unique}", "object": "response", "created_at": 1, "output": output}
        body |= {"model": request["model"], "status": "completed"}
        if _is_truncated(answer):
            body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        usage = {
            "input_tokens": PROMPT_TOKENS,
            "input_tokens_details": {"cached_tokens": self.cached_tokens},
            "output_tokens": _output_tokens(answer),
            "output_tokens_details": {"reasoning_tokens": 10},
            "total_tokens": PROMPT_TOKENS + _output_tokens(answer),
        }
        return _with_usage(body, answer, "usage", usage)


class Gemini(Provider):
    model = "gemini/gemini-3.1-pro-preview"

    @property
    def environ(self):
        return {"GEMINI_API_KEY": KEY, "GEMINI_API_BASE": f"{self.origin}/v1beta"}

    def check(self, received):
        require(":generateContent" in received.path, f"no such path: {received.path}")
        unanswered = 0
        for content in received.body["contents"]:
            parts = content["parts"]
            require(
                parts and all(part != {"text": ""} for part in parts), "parts must not be empty"
            )
            answers = sum("function_response" in p or "functionResponse" in p for p in parts)
            require(answers == unanswered, "each function call needs one function response")
            calls = [p for p in parts if "function_call" in p or "functionCall" in p]
            require(not calls or "thoughtSignature" in calls[0], "missing a thought_signature")
            unanswered = len(calls)

    def error(self, status, message):
        kinds = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        return {
            "error": {"code": status, "message": message, "status": kinds.get(status, "UNKNOWN")}
        }

    def reply(self, answer, request):
        parts = [{"text": answer.text}] if answer.text else []
        for n, call in enumerate(answer.calls):
            part = {"functionCall": {"name": call["name"], "args": call.get("arguments", {})}}
            parts.append(part if n else {**part, "thoughtSignature": SIGNATURE})
        reason = "MAX_TOKENS" if _is_truncated(answer) else answer.finish_reason or "STOP"
        content = {"role": "model", "parts": parts} if parts else {"role": "model"}
        body = {"candidates": [{"index": 0, "content": content, "finishReason": reason}]}
        usage = {
            "promptTokenCount": PROMPT_TOKENS,
            "cachedContentTokenCount": self.cached_tokens,
            "candidatesTokenCount": _output_tokens(answer) - 10,
            "thoughtsTokenCount": 10,
            "totalTokenCount": PROMPT_TOKENS + _output_tokens(answer),
        }
        return _with_usage(body, answer, "usageMetadata", usage)


class Ollama(Provider):
    model = "ollama_chat/coder:7b"

    def __init__(self, *script):
        super().__init__(*script)
        self.installed = {"coder:7b": {"capabilities": ["completion", "tools"], "window": 131_072}}
        self.shown = 0

    @property
    def environ(self):
        return {"OLLAMA_HOST": self.origin.removeprefix("http://")}

    def respond(self, received):
        if received.path == "/api/tags":
            models = [
                {"name": name, "model": name, "size": 1, **facts.get("listed", {})}
                for name, facts in self.installed.items()
            ]
            return Response({"models": models})
        name = received.body.get("model") or received.body.get("name")
        if name not in self.installed:
            return Response({"error": f"model '{name}' not found"}, 404)
        if received.path == "/api/show":
            self.shown += 1
            facts = self.installed[name]
            about = {"general.architecture": "llama", "llama.context_length": facts["window"]}
            return Response({"capabilities": facts["capabilities"], "model_info": about})
        return super().respond(received)

    def check(self, received):
        body = received.body
        require(received.path == "/api/chat", f"no such path: {received.path}")
        can_call = "tools" in self.installed[body["model"]]["capabilities"]
        require(can_call or not body.get("tools"), f"{body['model']} does not support tools")
        for message in body["messages"]:
            for call in message.get("tool_calls") or []:
                require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal")

    def error(self, status, message):
        return {"error": message}

    def reply(self, answer, request):
        message = {"role": "assistant", "content": answer.text or ""}
        if answer.calls:
            message["tool_calls"] = [
                {"function": {"name": call["name"], "arguments": call.get("arguments", {})}}
                for call in answer.calls
            ]
        body = {"model": request["model"], "message": message, "done": True}
        body["done_reason"] = "length" if _is_truncated(answer) else "stop"
        written = (
            request["options"]["num_predict"] if _is_truncated(answer) else _output_tokens(answer)
        )
        return {**body, "prompt_eval_count": PROMPT_TOKENS, "eval_count": written}


PAID = [Anthropic, OpenAIChat, OpenAIResponses, Gemini]
ALL = [*PAID, Ollama]
