"""Model calls stay within the budget, and the reported cost matches the bill."""

import contextlib
import json
import threading

import anyio
import anyio.to_thread
import pytest

from coase.models.budget import BudgetGuard
from coase.models.errors import BudgetSpentError
from coase.models.prices import TokenUsage
from tests.models.conversation import (
    OPENING,
    READ,
    SCRIPTED,
    open_client,
    request,
    scripted_endpoints,
    with_results,
)
from tests.models.providers import Anthropic, Gemini, OpenAIChat, OpenAIResponses
from tests.support.model_server import Answer, ModelServer


async def test_eight_busy_agents_stop_just_under_the_budget(ledger):
    async def work(task):
        history = OPENING
        with contextlib.suppress(BudgetSpentError):
            while True:
                reply = await models.complete(request(SCRIPTED, history, task=task))
                history = with_results(history, reply.message)

    with ModelServer(lambda _: Answer([READ], output_tokens=4000)) as server:
        async with (
            open_client(ledger, {}, scripted_endpoints(server), usd=0.30) as models,
            anyio.create_task_group() as group,
        ):
            for task in "abcdefgh":
                group.start_soon(work, task)
    assert 0.275 < server.spent(1, 5) <= 0.30
    assert ledger.state.cost.usd == pytest.approx(server.spent(1, 5))


async def test_a_call_that_cannot_fit_is_never_sent(ledger):
    with ModelServer(lambda _: Answer()) as server:
        async with open_client(ledger, {}, scripted_endpoints(server), usd=0.02) as models:
            with pytest.raises(BudgetSpentError, match=r"\$0.02 budget .* openai/scripted"):
                await models.complete(request(SCRIPTED))
    assert not server.requests


async def test_calls_wait_in_turn_for_others_to_settle(ledger):
    budget, entered, release = BudgetGuard(ledger, 1.0), [], anyio.Event()

    async def call(name, usd):
        async with budget.reserve(request(SCRIPTED), usd) as held:
            entered.append(name)
            await release.wait()
            held.charge(0.01, TokenUsage(1, 1))

    async with anyio.create_task_group() as group:
        for name, usd in (("first", 0.5), ("costly", 0.9), ("cheap", 0.1), ("free", 0.0)):
            group.start_soon(call, name, usd)
            await anyio.wait_all_tasks_blocked()
        assert entered == ["first", "free"]
        release.set()
    assert entered == ["first", "free", "costly", "cheap"]
    assert ledger.state.cost.usd == pytest.approx(0.04)


async def test_wait_until_idle_returns_once_calls_in_flight_have_settled(ledger):
    budget, release, spent_when_idle = BudgetGuard(ledger, 1.0), anyio.Event(), []

    async def call():
        async with budget.reserve(request(SCRIPTED), 0.25):
            await release.wait()

    async def watch():
        await budget.wait_until_idle()
        spent_when_idle.append(ledger.state.cost.usd)

    async with anyio.create_task_group() as group:
        for task in (call, call, watch):
            group.start_soon(task)
            await anyio.wait_all_tasks_blocked()
        release.set()
    assert spent_when_idle == [0.5]


async def test_a_cancelled_call_is_charged_its_reservation(ledger):
    arrived, release = threading.Event(), threading.Event()

    def answer(_):
        arrived.set()
        release.wait()
        return Answer()

    with ModelServer(answer) as server:
        async with (
            open_client(ledger, {}, scripted_endpoints(server)) as models,
            anyio.create_task_group() as group,
        ):
            group.start_soon(models.complete, request(SCRIPTED))
            await anyio.to_thread.run_sync(arrived.wait)
            [reserved] = ledger.state.cost.in_flight.values()
            group.cancel_scope.cancel()
        release.set()
    assert ledger.state.cost.usd == reserved.usd > 0.02
    assert not ledger.state.cost.in_flight


@pytest.mark.parametrize("provider", [Anthropic, OpenAIChat, OpenAIResponses, Gemini])
async def test_a_reply_without_usage_is_charged_its_reservation(provider, ledger):
    with provider(Answer(text="Done.", fault="no_usage")) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert reply.message["content"] == "Done."
    assert ledger.state.cost.usd > 16_384 * 4.5e-6


@pytest.mark.parametrize("provider", [Anthropic, OpenAIChat, OpenAIResponses, Gemini])
async def test_cached_and_thinking_tokens_are_priced_as_litellm_prices_them(
    provider, ledger, litellm
):
    with provider() as server:
        server.cached_tokens = 600
        server.written_to_cache = written = 300 if provider is Anthropic else 0
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
    usage = ledger.state.cost.by_role["worker"]
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1000, 600, 50)
    expected = litellm.cost_per_token(
        server.model.replace("responses/", ""),
        prompt_tokens=1000,
        completion_tokens=50,
        cache_read_input_tokens=600,
        cache_creation_input_tokens=written,
    )
    assert usage.usd == pytest.approx(sum(expected))


@pytest.mark.parametrize("tools", ["native", "json"])
async def test_a_reservation_covers_a_token_for_every_byte_sent(tools, ledger):
    reserved = []

    def answer(_):
        reserved.extend(call.usd for call in ledger.state.cost.in_flight.values())
        return Answer(text="Done.")

    history = [*OPENING, {"role": "user", "content": "𝔘𝔫𝔦𝔠𝔬𝔡𝔢" * 500}]
    with ModelServer(answer) as server:
        async with open_client(ledger, {}, scripted_endpoints(server, tools=tools)) as models:
            await models.complete(request(SCRIPTED, history))
    [sent] = server.requests
    size = len(json.dumps([sent["messages"], sent.get("tools")], ensure_ascii=False).encode())
    assert reserved[0] >= (size * 1 + 4000 * 5) / 1e6
