"""Claude behind Bedrock's Converse. Requests are validated by botocore's own description."""

import functools
import json

import botocore.session
from botocore.validate import ParamValidator

from tests.models.providers import claude
from tests.models.providers.base import (
    KEY,
    Provider,
    output_tokens,
    require,
    require_path,
    with_usage,
)


@functools.cache
def _converse_request():
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    return service.operation_model("Converse").input_shape


class Bedrock(Provider):
    model = "bedrock/global.anthropic.claude-opus-5-5"

    @property
    def environ(self):
        keys = {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "us-east-1"}
        return {**keys, "BEDROCK_BASE_URL": self.origin}

    def check(self, received):
        require_path(received, "/model/[^/]+/converse")
        body = received.body
        report = ParamValidator().validate({"modelId": "any", **body}, _converse_request())
        require(not report.has_errors(), report.generate_report())
        roles = [message["role"] for message in body["messages"]]
        require(roles == [*["user", "assistant"] * (len(roles) // 2), "user"], "roles alternate")
        require(json.dumps(body).count('"cachePoint"') <= 4, "at most 4 cache points")
        uses_tools = any("toolUse" in b for m in body["messages"] for b in m["content"])
        require("toolConfig" in body or not uses_tools, "The toolConfig field must be defined")
        claude.check(_as_messages_request(received))

    def error(self, status, message):
        return {"message": message}

    def reply(self, answer, received):
        blocks = claude.content(answer, _as_messages_request(received))
        message = {"role": "assistant", "content": [_to_converse(block) for block in blocks]}
        body = {"output": {"message": message}, "stopReason": claude.stop_reason(answer)}
        usage = {
            "inputTokens": self.prompt_tokens - self.cached_tokens,
            "cacheReadInputTokens": self.cached_tokens,
            "outputTokens": output_tokens(answer),
            "totalTokens": self.prompt_tokens + output_tokens(answer),
        }
        return with_usage({**body, "metrics": {"latencyMs": 1}}, answer, "usage", usage)


def _as_messages_request(received):
    body = received.body
    messages = [
        {**message, "content": list(filter(None, map(_from_converse, message["content"])))}
        for message in body["messages"]
    ]
    request = {"model": received.path, "max_tokens": body["inferenceConfig"]["maxTokens"]}
    return {**request, "messages": messages, **body.get("additionalModelRequestFields", {})}


def _from_converse(block):
    match block:
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"reasoningContent": {"reasoningText": {"signature": signature}}}:
            return {"type": "thinking", "signature": signature}
        case {"toolUse": call}:
            return {"type": "tool_use", "id": call["toolUseId"], **call}
        case {"toolResult": result}:
            return {"type": "tool_result", "tool_use_id": result["toolUseId"]}
    return None


def _to_converse(block):
    if block["type"] == "thinking":
        reasoning = {"text": block["thinking"], "signature": block["signature"]}
        return {"reasoningContent": {"reasoningText": reasoning}}
    if block["type"] == "tool_use":
        call = {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}
        return {"toolUse": call}
    return {"text": block["text"]}
