"""DeepSeek's chat endpoint, after what litellm's adapter records of its thinking mode."""

from tests.models.providers.base import KEY, require, require_path
from tests.models.providers.openai_chat import OpenAIChat


def _thinks(request):
    return request.get("thinking", {"type": "enabled"})["type"] == "enabled"


class DeepSeek(OpenAIChat):
    model = "deepseek/deepseek-v4-pro"

    @property
    def environ(self):
        return {"DEEPSEEK_API_KEY": KEY, "DEEPSEEK_API_BASE": self.origin}

    def check(self, received):
        require_path(received, "/chat/completions")
        body = received.body
        self.check_messages(body["messages"])
        form = body.get("response_format", {}).get("type")
        require(form != "json_schema", "This response_format type is unavailable now")
        if _thinks(body) and body.get("tools"):
            require(
                all(
                    m.get("reasoning_content") for m in body["messages"] if m["role"] == "assistant"
                ),
                "The reasoning_content in the thinking mode must be passed back to the API.",
            )

    def reply(self, answer, received):
        body = super().reply(answer, received)
        if _thinks(received.body):
            body["choices"][0]["message"]["reasoning_content"] = "Let me see."
        return body
