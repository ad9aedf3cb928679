"""Gemini's generateContent, after the types in the `google-genai` package."""

import base64

from tests.models.providers.base import (
    KEY,
    Provider,
    is_truncated,
    output_tokens,
    require,
    require_path,
    sign,
    with_usage,
)

_UNSIGNED = base64.b64encode(b"skip_thought_signature_validator").decode()


class Gemini(Provider):
    model = "gemini/gemini-3.1-pro-preview"

    @property
    def environ(self):
        return {"GEMINI_API_KEY": KEY, "GEMINI_API_BASE": f"{self.origin}/v1beta"}

    def check(self, received):
        require_path(received, "/v1beta/models/.*:generateContent")
        thinking = received.body["generationConfig"].get("thinkingConfig", {})
        require(
            not {"thinkingLevel", "thinkingBudget"} <= thinking.keys(),
            "You can only set only one of thinking budget and thinking level.",
        )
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
            for part in parts:
                valid = (sign(received.path), _UNSIGNED)
                require(
                    part.get("thoughtSignature", _UNSIGNED) in valid, "Corrupted thought signature."
                )
            unanswered = len(calls)

    def error(self, status, message):
        kinds = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        return {
            "error": {"code": status, "message": message, "status": kinds.get(status, "UNKNOWN")}
        }

    def reply(self, answer, received):
        parts = [{"text": answer.text}] if answer.text else []
        for n, call in enumerate(answer.calls):
            part = {"functionCall": {"name": call["name"], "args": call.get("arguments", {})}}
            parts.append(part if n else {**part, "thoughtSignature": sign(received.path)})
        thinking = received.body["generationConfig"].get("thinkingConfig", {})
        if parts and thinking.get("includeThoughts"):
            parts.insert(0, {"text": "Let me see.", "thought": True})
        reason = "MAX_TOKENS" if is_truncated(answer) else answer.finish_reason or "STOP"
        content = {"role": "model", "parts": parts} if parts else {"role": "model"}
        body = {"candidates": [{"index": 0, "content": content, "finishReason": reason}]}
        usage = {
            "promptTokenCount": self.prompt_tokens,
            "cachedContentTokenCount": self.cached_tokens,
            "candidatesTokenCount": output_tokens(answer) - 10,
            "thoughtsTokenCount": 10,
            "totalTokenCount": self.prompt_tokens + output_tokens(answer),
        }
        return with_usage(body, answer, "usageMetadata", usage)
