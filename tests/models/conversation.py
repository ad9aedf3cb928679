"""Opens a `ModelClient` on a real ledger, and builds the small requests that tests send."""

from contextlib import asynccontextmanager

from coase.config.settings import Endpoint, Settings
from coase.models.budget import BudgetGuard
from coase.models.client import ModelClient
from coase.models.messages import Request, ToolSpec, calls_in

PATH = {"type": "string", "description": "From the repository's root."}
TOOLS = (
    ToolSpec(
        "read",
        "Read a file.",
        {
            "type": "object",
            "properties": {"path": PATH, "start": {"type": "integer"}},
            "required": ["path"],
            "additionalProperties": False,
        },
    ),
    ToolSpec("wait", "Wait for the tasks.", {"type": "object", "properties": {}}),
)
OPENING = ({"role": "system", "content": "You build."}, {"role": "user", "content": "Task: a"})
READ = {"name": "read", "arguments": {"path": "a.py"}}
SCRIPTED = "openai/scripted"


@asynccontextmanager
async def open_client(ledger, environ, endpoints=None, usd=10.0, effort=None, shares=None):
    endpoints = {name: Endpoint(**keys) for name, keys in (endpoints or {}).items()}
    settings = Settings(endpoints=endpoints, effort=effort or {})
    budget = BudgetGuard(ledger, usd, shares or {})
    models = ModelClient(settings, environ, budget, ledger, initial_backoff=0.001)
    try:
        yield models
    finally:
        await models.aclose()


def scripted_endpoints(server, **more):
    """The endpoints that reach a ModelServer, at $1 and $5 per million tokens."""
    prices = {"input_price": 1.0, "output_price": 5.0, "max_output_tokens": 4000}
    return {SCRIPTED: {"api_base": server.url, **prices, **more}}


def request(model, messages=OPENING, tools=TOOLS, task="a", **more):
    return Request(model, "worker", task, list(messages), tools, **more)


def with_results(messages, message):
    """The history, followed by this reply and a result for each of its calls."""
    results = [{"role": "tool", "tool_call_id": c.id, "content": "ok"} for c in calls_in(message)]
    return [*messages, message, *(results or [{"role": "user", "content": "Call a tool."}])]
