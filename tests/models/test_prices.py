import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.models import backend
from coase.models.choice import DEFAULTS
from coase.models.prices import Prices, TokenUsage

NAMES = [name for pair in DEFAULTS.values() for name in pair]
TIERED = ["anthropic/claude-haiku-5-5", "dashscope/qwen-flash"]


def entry_of(name):
    table = backend.table()
    return table.get(name) or table[name.partition("/")[2]]


def prices_of(name):
    return Prices.listed(entry_of(name))


@pytest.mark.parametrize("name", NAMES + TIERED)
@pytest.mark.parametrize("prompt", [5_000, 150_000, 600_000])
def test_costs_agree_with_litellm_at_every_length(name, prompt, litellm):
    """Coase counts the list price all day, while litellm applies any discount of the hour."""
    entry = entry_of(name)
    rates = entry, entry | entry.get("off_peak_pricing", {})
    costs = [Prices.listed(each).cost(TokenUsage(prompt, 700)) for each in rates]
    expected = litellm.cost_per_token(name, prompt_tokens=prompt, completion_tokens=700)
    assert pytest.approx(sum(expected)) in costs and costs[0] >= costs[1]


@settings(derandomize=True, deadline=None)
@given(
    name=st.sampled_from(NAMES + TIERED),
    parts=st.tuples(*[st.integers(0, 200_000)] * 4),
    output=st.integers(0, 16_384),
)
def test_no_call_costs_more_than_its_worst_case(name, parts, output):
    fresh, cached, written, _slack = parts
    usage = TokenUsage(fresh + cached + written, output, cached, written)
    prices = prices_of(name)
    assert prices.cost(usage) <= prices.worst_case(sum(parts), 16_384) + 1e-12


def test_the_worst_case_counts_cache_writes_and_long_contexts():
    prices = prices_of("anthropic/claude-haiku-5-5")
    list_price = prices.cost(TokenUsage(1000, 0))
    assert prices.worst_case(1000, 0) == pytest.approx(1.25 * list_price)
    assert prices.worst_case(200_000, 0) == pytest.approx(5 * 1.25 * 200 * list_price)


def test_every_entry_of_the_table_can_be_read_and_none_is_free_for_lack_of_a_price():
    chat = [entry for entry in backend.table().values() if entry.get("mode") == "chat"]
    assert len(chat) > 1000
    for entry in chat:
        if prices := Prices.listed(entry):
            assert prices.worst_case(10**6, 1000) >= prices.cost(TokenUsage(10**6, 1000)) >= 0
            assert "input_cost_per_token" in entry or "tiered_pricing" in entry


def test_litellm_spends_no_time_on_a_price_of_its_own(litellm):
    question = [{"role": "user", "content": "Ready?"}]
    reply = litellm.completion("openai/gpt-5.4-mini", question, mock_response="Yes.")
    assert reply.usage.total_tokens and reply._hidden_params["response_cost"] is None
