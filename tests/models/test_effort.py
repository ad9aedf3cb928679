"""Each role's reasoning effort, and what happens when thinking fills the output limit."""

import json
import re
import threading

import pytest

from coase.models import backend
from coase.models.choice import DEFAULTS
from coase.models.errors import (
    BudgetSpentError,
    ContextOverflowError,
    OutputLimitError,
    ShareSpentError,
)
from coase.models.messages import Request, calls_in
from tests.models.conversation import (
    OPENING,
    READ,
    SCRIPTED,
    TOOLS,
    open_client,
    request,
    scripted_endpoints,
    with_results,
)
from tests.models.providers import (
    PAID,
    Anthropic,
    Bedrock,
    DeepSeek,
    Gemini,
    Ollama,
    OpenAIChat,
    OpenAIResponses,
    OpenRouter,
)
from tests.support.model_server import Answer, ModelServer

HAIKU = "anthropic/claude-haiku-4-5"
ONLY_THINKING = Answer(finish_reason="length", output_tokens=16_384)


def limits_in(server):
    limit = re.compile(r'"max_?(?:output_?|completion_)?tokens": (\d+)', re.IGNORECASE)
    return [int(limit.search(json.dumps(body))[1]) for body in server.bodies]


@pytest.mark.parametrize(
    ("provider", "model", "wanted", "sent"),
    [
        (Anthropic, None, None, '"output_config": {"effort": "medium"}'),
        (Anthropic, None, "max", '"output_config": {"effort": "max"}'),
        (Anthropic, None, "none", '"output_config": {"effort": "low"}'),  # It always thinks.
        (Anthropic, HAIKU, None, '"thinking": {"type": "enabled", "budget_tokens": 2048}'),
        (Anthropic, HAIKU, "max", '"budget_tokens": 4096'),
        (Bedrock, None, "high", '"output_config": {"effort": "high"}'),
        (OpenAIResponses, None, None, '"reasoning": {"effort": "medium"'),
        (OpenAIResponses, None, "minimal", '"reasoning": {"effort": "low"'),
        (OpenAIResponses, "openai/gpt-5.4-mini", None, '"reasoning": {"effort": "medium"'),
        (OpenAIChat, "openai/gpt-5", "xhigh", '"reasoning_effort": "high"'),
        (Gemini, None, "max", '"thinkingLevel": "high"'),
        (Gemini, "gemini/gemini-flash-latest", "low", '"thinkingLevel": "low"'),
        (Gemini, "gemini/gemini-2.5-flash", "none", '"thinkingBudget": 0'),
        (DeepSeek, None, "high", '"reasoning_effort": "high"'),
        (DeepSeek, None, "none", '"thinking": {"type": "disabled"}'),
        (OpenRouter, None, None, '"reasoning_effort": "medium"'),
        (OpenRouter, None, "none", '"reasoning_effort": "low"'),
    ],
)
async def test_effort_is_sent_in_the_providers_form_at_the_nearest_level(
    provider, model, wanted, sent, ledger
):
    with provider() as server:
        effort = {"worker": wanted} if wanted else {}
        async with open_client(ledger, server.environ, effort=effort) as models:
            await models.complete(request(model or server.model, effort_from="worker"))
    [body] = server.bodies
    assert sent in json.dumps(body)


SERVERS = {"anthropic": Anthropic, "openai": OpenAIResponses, "gemini": Gemini}
SERVERS |= {"openrouter": OpenRouter, "deepseek": DeepSeek, "bedrock": Bedrock}


@pytest.mark.parametrize("provider", DEFAULTS)
async def test_the_default_models_reason_and_take_their_thinking_back(provider, ledger):
    with SERVERS[provider](*[Answer([READ, READ])] * 4) as server:
        async with open_client(ledger, server.environ) as models:
            for role, model in zip(("planner", "worker"), DEFAULTS[provider], strict=True):
                reply = await models.complete(request(model, effort_from=role))
                history = with_results(OPENING, reply.message)
                await models.complete(request(model, history, effort_from=role))
    effort = re.compile(r'(?:effort|thinkingLevel)": "(\w+)"')
    sent = [effort.findall(json.dumps(body)) for body in server.bodies]
    assert sent == [["high"], ["high"], ["medium"], ["medium"]] and not server.refusals


@pytest.mark.parametrize(("capabilities", "think"), [(["thinking"], True), ([], None)])
async def test_ollama_is_asked_to_think_only_if_the_model_can(capabilities, think, ledger):
    with Ollama() as server:
        server.installed["coder:7b"]["capabilities"] += capabilities
        async with open_client(ledger, server.environ, effort={"worker": "max"}) as models:
            await models.complete(request(server.model))
    assert [body.get("think") for body in server.bodies] == [think]


@pytest.mark.parametrize(
    ("model", "settings", "sent"),
    [
        ("openai/gpt-5", {}, "high"),
        ("openai/gpt-5", {"planner": "low"}, "low"),
        ("openai/gpt-5", {"planner": "low", "examiner": "medium"}, "medium"),
        ("openai/gpt-5", {"examiner": "default"}, None),
        ("openai/gpt-4.1", {"examiner": "high"}, None),
        ("openai/unknown", {}, None),
        ("openai/unknown", {"planner": "xhigh"}, "xhigh"),
    ],
)
async def test_a_role_has_its_own_effort_or_inherits_one(model, settings, sent, ledger):
    with OpenAIChat() as server:
        async with open_client(ledger, server.environ, effort=settings) as models:
            await models.complete(
                Request(model, "examiner", "a", OPENING, TOOLS, effort_from="planner")
            )
    assert [body.get("reasoning_effort") for body in server.bodies] == [sent]


@pytest.mark.parametrize("model", ["openai/like-gpt-4", "openai/gpt-5.4-mini"])
async def test_an_effort_that_the_server_refuses_is_dropped_once_and_announced(model, ledger):
    """litellm sends the second to /responses when it has an effort, and this server has none."""
    with OpenAIChat() as server:
        async with open_client(ledger, server.environ, effort={"worker": "high"}) as models:
            for _ in range(2):
                await models.complete(request(model))
    assert (len(server.refusals), len(server.received)) == (1, 3)
    [notice] = ledger.state.notices
    assert f"{model} refuses the reasoning effort `high`" in notice


@pytest.mark.parametrize("provider", PAID)
async def test_a_limit_that_thinking_filled_is_raised_and_stays_raised(provider, ledger):
    with provider(ONLY_THINKING, Answer([READ])) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
            await models.complete(request(server.model, task="b"))
            await models.complete(Request(server.model, "reviewer", "a", OPENING))
    first, raised, remembered, other_role = limits_in(server)
    assert calls_in(reply.message) and not reply.truncated
    assert first == other_role == 16_384 and raised == remembered >= 64_000
    [notice] = ledger.state.notices
    assert "Thinking filled the output limit of 16,384" in notice and f"{raised:,}" in notice
    assert ledger.state.cost.by_role["worker"].output_tokens == 16_384 + 2 * 50


async def test_a_call_that_thinking_left_no_room_for_is_asked_for_again(ledger):
    with Anthropic(Answer([READ], finish_reason="length", output_tokens=16_384)) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert limits_in(server) == [16_384, 65_536] and not reply.truncated


@pytest.mark.parametrize("money", [{"usd": 1.2}, {"shares": {"worker": 1.2}}])
async def test_the_limit_is_raised_only_as_far_as_the_budget_allows(ledger, money):
    with Anthropic(ONLY_THINKING, Answer([READ], output_tokens=20_000)) as server:
        async with open_client(ledger, server.environ, **money) as models:
            for _ in range(2):
                await models.complete(request(server.model))
    assert limits_in(server) == [16_384, 32_768, 16_384] and ledger.state.cost.usd <= 1.2


async def test_a_raised_limit_that_the_server_refuses_is_halved(ledger):
    too_high = Answer(status=400, text="max_tokens is too large")
    with OpenAIChat(ONLY_THINKING, too_high) as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
    assert limits_in(server) == [16_384, 65_536, 32_768]


async def test_a_model_that_only_ever_thinks_fails_with_the_cause(ledger):
    with Anthropic(*[ONLY_THINKING] * 9) as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(OutputLimitError, match=r"128,000 tokens.*`effort\.worker`"):
                await models.complete(request(server.model, effort_from="worker"))
    assert limits_in(server) == [16_384, 65_536, 128_000, 128_000]
    assert [body["output_config"]["effort"] for body in server.bodies] == ["medium"] * 3 + ["low"]


async def test_thinking_that_the_budget_has_no_room_for_stops_the_run(ledger):
    with Anthropic(ONLY_THINKING) as server:
        async with open_client(ledger, server.environ, usd=0.7) as models:
            with pytest.raises(BudgetSpentError, match="on thinking, and the budget has no room"):
                await models.complete(request(server.model))


async def test_thinking_that_a_share_has_no_room_for_stops_only_that_role(ledger):
    with Anthropic(ONLY_THINKING) as server:
        async with open_client(ledger, server.environ, shares={"worker": 0.7}) as models:
            with pytest.raises(ShareSpentError, match="on thinking, and the workers' share has no"):
                await models.complete(request(server.model))


async def test_thinking_that_a_long_prompt_leaves_no_room_for_is_an_overflow(ledger):
    history = [*OPENING, {"role": "user", "content": "word " * 14_000}]
    with Ollama(ONLY_THINKING, ONLY_THINKING) as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(ContextOverflowError, match="its prompt leaves no room"):
                await models.complete(request(server.model, history))


@pytest.fixture
def timeouts(monkeypatch):
    given, complete = [], backend.complete

    async def record(arguments, exchange):
        given.append(arguments["timeout"])
        return await complete(arguments, exchange)

    monkeypatch.setattr(backend, "complete", record)
    return given


async def test_the_timeout_leaves_time_to_write_the_whole_limit(timeouts, ledger):
    with Anthropic(ONLY_THINKING, ONLY_THINKING) as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
    # Anthropic's own library expects a reply of 128,000 tokens to take an hour.
    expected = [3600 * limit / 128_000 for limit in limits_in(server)]
    assert all(given > max(needed, 600) for given, needed in zip(timeouts, expected, strict=True))


async def test_a_timeout_that_ran_out_is_doubled(timeouts, ledger):
    release = threading.Event()

    def answer(_):
        if len(timeouts) < 3:
            release.wait()
        return Answer([READ])

    with ModelServer(answer) as server:
        async with open_client(ledger, {}, scripted_endpoints(server, timeout=0.1)) as models:
            await models.complete(request(SCRIPTED))
        release.set()
    assert timeouts[:3] == [0.1, 0.2, 0.4]
