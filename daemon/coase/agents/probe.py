"""The smallest exchange that shows a model to work: one tool call, and a reply to its result."""

import json
import secrets
from dataclasses import dataclass, field, replace

from coase.models.client import ModelClient
from coase.models.messages import Message, Request, ToolSpec, calls_in
from coase.records.errors import CoaseError

PROMPT = "Call the tool `get_code` with the name `test`. Then reply with the code that it returns."
TOOL = ToolSpec(
    "get_code",
    "Returns the code that has this name.",
    {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
)


@dataclass
class Probe:
    code: str = field(default_factory=lambda: secrets.token_hex(3))
    """The tool's result. A model can repeat it only if it received it."""
    reply: str = ""

    @property
    def passed(self) -> bool:
        return self.code in self.reply


async def probe_model(client: ModelClient, model: str, role: str) -> Probe:
    """Raises `CoaseError` if the model calls no tool, and whatever `complete` raises."""
    probe = Probe()
    messages: list[Message] = [
        {"role": "system", "content": "This is a test of the connection. Be brief."},
        {"role": "user", "content": PROMPT},
    ]
    request = Request(model, role, "probe", messages, [TOOL], effort_from=role)
    first = await client.complete(replace(request, must_call=True))
    if not (calls := calls_in(first.message)):
        raise CoaseError(
            f'{model} answered, but called no tool. Try `tools = "json"` under '
            f'[endpoints."{model}"], or choose a stronger model.'
        )
    results = ({"role": "tool", "tool_call_id": call.id, "content": probe.code} for call in calls)
    second = await client.complete(replace(request, messages=[*messages, first.message, *results]))
    probe.reply = json.dumps(second.message)
    return probe
