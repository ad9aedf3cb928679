"""OpenRouter's models, most of which are not in litellm's table."""

import json

import pytest

from coase.models.errors import AccountError
from tests.models.conversation import open_client, request
from tests.models.providers import KEY, OpenRouter
from tests.models.providers.openrouter import CLAUDE, COST, PLAIN
from tests.support.model_server import Answer

PRICES = {"input_price": 1.0, "output_price": 2.0}


@pytest.mark.parametrize("model", [f"openrouter/{CLAUDE}", f"openrouter/{CLAUDE}:nitro"])
async def test_a_listed_model_gets_its_window_cache_marks_and_reported_cost(model, ledger):
    with OpenRouter() as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(model))
            assert models.limits(model).context_window == 200_000
    assert json.dumps(server.bodies).count('"cache_control"') == 2
    assert ledger.state.cost.usd == COST


async def test_a_call_is_reserved_at_the_listed_prices(ledger):
    with OpenRouter(Answer(text="Done.", fault="no_usage")) as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
    assert 16_384 * 1e-5 < ledger.state.cost.usd < 16_384 * 1e-5 + 2000 * 2e-6


async def test_prices_in_the_settings_win_and_the_window_is_still_looked_up(ledger):
    with OpenRouter() as server:
        async with open_client(ledger, server.environ, {server.model: PRICES}) as models:
            await models.complete(request(server.model))
            assert models.limits(server.model).context_window == 1_000_000
    assert ledger.state.cost.usd == pytest.approx((1000 + 50 * 2) / 1e6)


async def test_a_listed_model_without_tools_uses_the_json_protocol(ledger):
    with OpenRouter() as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(f"openrouter/{PLAIN}", effort_from="worker"))
    [body] = server.bodies
    assert "response_format" in body and not body.keys() & {"tools", "reasoning_effort"}


async def test_a_misspelt_model_is_named_before_any_call(ledger):
    with OpenRouter() as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(AccountError, match=f"has no model .* Did you mean `{CLAUDE}`"):
                await models.prepare([f"openrouter/{CLAUDE}p"])


async def test_without_the_list_prices_must_be_set(ledger, closed_port):
    environ = {"OPENROUTER_API_KEY": KEY, "OPENROUTER_API_BASE": f"http://{closed_port}"}
    async with open_client(ledger, environ) as models:
        with pytest.raises(AccountError, match=r"\(no connection\).*set `input_price`"):
            await models.prepare([OpenRouter.model])
    async with open_client(ledger, environ, {OpenRouter.model: PRICES}) as models:
        await models.prepare([OpenRouter.model])
        assert models.limits(OpenRouter.model).context_window == 32_768
