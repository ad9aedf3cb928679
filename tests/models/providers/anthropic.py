"""Anthropic's Messages, after the types in its `anthropic` package."""

import json

from tests.models.providers import claude
from tests.models.providers.base import (
    KEY,
    Provider,
    output_tokens,
    require,
    require_path,
    with_usage,
)


class Anthropic(Provider):
    model = "anthropic/claude-opus-5-5"
    written_to_cache = 0

    @property
    def environ(self):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.origin}

    def check(self, received):
        require_path(received, "/v1/messages")
        require("max_tokens" in received.body, "max_tokens: field required")
        marks = json.dumps(received.body).count('"cache_control"')
        require(marks <= 4, "at most 4 cache_control blocks")
        claude.check(received.body)

    def error(self, status, message):
        kinds = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}
        kinds |= {429: "rate_limit_error", 529: "overloaded_error"}
        return {
            "type": "error",
            "error": {"type": kinds.get(status, "api_error"), "message": message},
        }

    def reply(self, answer, received):
        body = {"id": "msg_1", "type": "message", "role": "assistant"}
        body |= {"model": received.body["model"], "content": claude.content(answer, received.body)}
        body |= {"stop_reason": claude.stop_reason(answer), "stop_sequence": None}
        usage = {
            "input_tokens": self.prompt_tokens - self.cached_tokens - self.written_to_cache,
            "cache_read_input_tokens": self.cached_tokens,
            "cache_creation_input_tokens": self.written_to_cache,
            "output_tokens": output_tokens(answer),
        }
        return with_usage(body, answer, "usage", usage)
