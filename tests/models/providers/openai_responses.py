"""OpenAI's Responses, after the types in its `openai` package."""

import re
import uuid

from tests.models.providers.base import (
    as_text,
    is_truncated,
    output_tokens,
    require,
    require_path,
    sign,
    with_usage,
)
from tests.models.providers.openai_chat import OpenAIChat


def _reasoning_id(following):
    """A reasoning item belongs to the item that follows it."""
    return "rs_" + sign(following.get("call_id"), following.get("role"))[-16:]


class OpenAIResponses(OpenAIChat):
    model = "openai/responses/gpt-6.2-sol"

    def check(self, received):
        require_path(received, "/v1/responses")
        items = received.body["input"]
        calls = [item for item in items if item.get("type") == "function_call"]
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        require(
            [call["call_id"] for call in calls] == [output["call_id"] for output in outputs],
            "No tool output found for function call",
        )
        for call in calls:
            require(re.fullmatch(r"[\w-]+", call["name"]), "name: bad pattern")
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                require(
                    item["id"] == _reasoning_id(following),
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required "
                    "following item",
                )
                require(
                    item["encrypted_content"] == sign(received.body["model"], item["id"]),
                    "The encrypted content could not be verified",
                )

    def reply(self, answer, received):
        unique = f"x{uuid.uuid4().hex[:16]}"  # litellm replaces a call's id if it is all digits.
        items, output = [], []
        if answer.text:
            text = {"type": "output_text", "text": answer.text, "annotations": []}
            message = {"type": "message", "id": f"msg_{unique}", "role": "assistant"}
            items.append({**message, "status": "completed", "content": [text]})
        for n, call in enumerate(answer.calls):
            item = {"type": "function_call", "id": f"fc_{unique}{n}", "status": "completed"}
            item["call_id"] = call.get("id", f"call_{unique}{n}")
            items.append({**item, "name": call["name"], "arguments": as_text(call)})
        for n, item in enumerate(items or [{}]):
            if n != 1 or not answer.text:  # It reasons again before each further call.
                id = _reasoning_id(item)
                signature = sign(received.body["model"], id)
                output.append(
                    {"type": "reasoning", "id": id, "summary": [], "encrypted_content": signature}
                )
            output += filter(None, [item])
        body = {"id": f"resp_{unique}", "object": "response", "created_at": 1, "output": output}
        body |= {"model": received.body["model"], "status": "completed"}
        if is_truncated(answer):
            body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        usage = {
            "input_tokens": self.prompt_tokens,
            "input_tokens_details": {"cached_tokens": self.cached_tokens},
            "output_tokens": output_tokens(answer),
            "output_tokens_details": {"reasoning_tokens": 10},
            "total_tokens": self.prompt_tokens + output_tokens(answer),
        }
        return with_usage(body, answer, "usage", usage)
