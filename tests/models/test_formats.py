"""The format of each provider's requests, and the parsing of its replies."""

import copy
import json

import pytest

from coase.models.access import default_base
from coase.models.choice import DEFAULTS
from coase.models.errors import RequestError
from coase.models.messages import calls_in
from tests.models.conversation import OPENING, READ, TOOLS, open_client, request, with_results
from tests.models.providers import (
    ALL,
    KEY,
    KEYED,
    Anthropic,
    Bedrock,
    Gemini,
    Ollama,
    OpenAIChat,
    OpenAIResponses,
)
from tests.support.model_server import Answer


@pytest.mark.parametrize("provider", ALL)
async def test_tool_calls_are_parsed_and_their_results_are_sent(provider, ledger):
    with provider(Answer([READ, READ], text="Looking.")) as server:
        async with open_client(ledger, server.environ) as models:
            first = await models.complete(request(server.model))
            second = await models.complete(
                request(server.model, with_results(OPENING, first.message))
            )
    one, other = calls_in(first.message)
    assert (one.name, json.loads(one.arguments)) == ("read", {"path": "a.py"})
    assert one.id != other.id
    assert (first.message["content"], first.truncated, first.correction) == (
        "Looking.",
        False,
        None,
    )
    assert second.message["content"] == "Done."
    assert json.dumps(server.bodies[1]).count('"ok"') == 2
    assert len(server.received) == ledger.state.cost.by_role["worker"].calls == 2


@pytest.mark.parametrize(
    ("provider", "parameters"),
    [
        (Anthropic, "system messages max_tokens"),
        (OpenAIChat, "messages max_completion_tokens"),
        (OpenAIResponses, "input max_output_tokens"),
        (Gemini, "system_instruction contents generationConfig"),
        (Ollama, "messages options stream truncate shift"),
    ],
)
async def test_few_parameters_are_sent_but_always_an_output_limit(provider, parameters, ledger):
    with provider() as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
            limit = models.limits(server.model).max_output_tokens
    [body] = server.bodies
    assert body.keys() - {"model", "tools"} == set(parameters.split())
    assert f": {limit}" in json.dumps(body) and limit <= 16_384
    assert "temperature" not in json.dumps(body)


@pytest.mark.parametrize("provider", ALL)
async def test_the_request_is_not_modified(provider, ledger):
    with provider(Answer([READ])) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
            asked = request(server.model, with_results(OPENING, reply.message))
            before = copy.deepcopy(asked)
            await models.complete(asked)
    assert asked == before and TOOLS[0].parameters["additionalProperties"] is False


async def test_responses_leaves_optional_arguments_optional(ledger):
    with OpenAIResponses() as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
    assert [tool["strict"] for tool in server.bodies[0]["tools"]] == [False, False]


async def test_anthropic_gets_cache_marks_that_follow_the_history(ledger):
    with Anthropic(*[Answer([READ] * 12)] * 3) as server:
        async with open_client(ledger, server.environ) as models:
            history = OPENING
            for _ in range(3):
                reply = await models.complete(request(server.model, history))
                history = with_results(history, reply.message)
            await models.complete(request(server.model, tools=()))
    *_, third, one_off = server.bodies
    marked = [n for n, m in enumerate(third["messages"]) if "cache_control" in json.dumps(m)]
    assert marked == [2, 4] and "cache_control" in third["system"][-1]
    assert "cache_control" not in json.dumps(one_off)


@pytest.mark.parametrize("provider", [OpenAIChat, OpenAIResponses, Gemini, Ollama])
async def test_other_providers_get_no_cache_marks(provider, ledger):
    long = [{"role": "system", "content": "Build it well. " * 3000}, OPENING[1]]
    with provider() as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model, long))
    [body] = server.bodies
    assert "cache" not in json.dumps(body)


async def test_ollama_is_told_its_window_and_not_to_truncate_the_prompt(ledger):
    with Ollama() as server:
        async with open_client(ledger, server.environ) as models:
            await models.complete(request("ollama/coder:7b"))
            window = models.limits("ollama/coder:7b").context_window
    [body] = server.bodies
    assert body["options"]["num_ctx"] == window == 32_768
    assert (body["truncate"], body["shift"]) == (False, False)
    assert ledger.state.cost.usd == 0


@pytest.mark.parametrize("provider", ALL)
async def test_a_reply_at_the_output_limit_is_truncated_and_can_be_replayed(provider, ledger):
    long = Answer([READ], text="word " * 16_000, finish_reason="length", output_tokens=16_384)
    with provider(long) as server:
        async with open_client(ledger, server.environ) as models:
            truncated = await models.complete(request(server.model))
            whole = await models.complete(
                request(server.model, with_results(OPENING, truncated.message))
            )
    assert truncated.truncated and not whole.truncated


def _calling(name, arguments, content=None):
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": content, "tool_calls": [call]}


def _result(content):
    return {"role": "tool", "tool_call_id": "call_1", "content": content}


CONTINUE = {"role": "user", "content": "Go on."}
FLAWED = {
    "truncated arguments": [_calling("read", '{"path": "a'), _result("Not JSON.")],
    "no arguments": [_calling("read", ""), _result("Not JSON.")],
    "a list for arguments": [_calling("read", "[1]"), _result("Not an object.")],
    "a number that JSON lacks": [_calling("read", '{"start": NaN}'), _result("No.")],
    "a lone surrogate": [_calling("read", '{"path": "\\ud83d"}'), _result("caf\udce9")],
    "no name": [_calling("", "{}"), _result("No such tool.")],
    "a name with markup": [_calling("read<|channel|>x y", "{}"), _result("No such tool.")],
    "blank text and an empty result": [_calling("read", "{}", "\n\n"), _result("")],
    "a call with no result": [_calling("read", "{}"), CONTINUE],
    "a result with no call": [_result("ok")],
    "an empty reply": [{"role": "assistant"}, CONTINUE],
    "an empty list of calls": [{"role": "assistant", "content": "", "tool_calls": []}, CONTINUE],
}


@pytest.mark.parametrize("provider", ALL)
@pytest.mark.parametrize("tools", ["native", "json", "none"])
async def test_a_flawed_history_can_still_be_sent(provider, tools, ledger):
    with provider() as server:
        endpoints = {server.model: {"tools": "json" if tools == "json" else "native"}}
        async with open_client(ledger, server.environ, endpoints) as models:
            for flaw, messages in FLAWED.items():
                offered = () if tools == "none" else TOOLS
                reply = await models.complete(request(server.model, [*OPENING, *messages], offered))
                assert reply.message["content"] == "Done.", flaw
    assert len(server.received) == len(FLAWED)


async def test_call_ids_are_unique_even_if_the_servers_are_not(ledger):
    calls = [{**READ, "id": id} for id in ("call_0", "call_0", "call_1", "")]
    history = [*OPENING, *FLAWED["no arguments"]]
    with OpenAIChat(Answer(calls), Answer(calls)) as server:
        async with open_client(ledger, server.environ) as models:
            replies = [await models.complete(request(server.model, history)) for _ in range(2)]
    ids = [call.id for reply in replies for call in calls_in(reply.message)]
    assert ids[0] == "call_0" and len(set(ids) - {"", "call_1"}) == 8


async def test_a_lone_surrogate_in_a_reply_cannot_reach_the_journal(ledger):
    with OpenAIChat(Answer(text="é \ud83d")) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert reply.message["content"] == "é ?"


def test_openais_default_planner_is_routed_to_responses_at_openais_own_address(litellm):
    from litellm.responses.bridge_check import responses_api_bridge_check

    tools = [{"type": "function", "function": {"name": "read"}}]
    name, base = DEFAULTS["openai"][0].removeprefix("openai/"), default_base("openai", {})
    route, _ = responses_api_bridge_check(name, "openai", tools=tools, api_base=base)
    assert route["mode"] == "responses"


async def test_malformed_arguments_come_back_as_written(ledger):
    with OpenAIChat(Answer([{"name": "read", "arguments": '{"path": a.py'}])) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert [call.arguments for call in calls_in(reply.message)] == ['{"path": a.py']


@pytest.mark.parametrize(
    ("provider", "answer"),
    [
        (Gemini, Answer(finish_reason="MALFORMED_FUNCTION_CALL")),
        (Gemini, Answer(finish_reason="UNEXPECTED_TOOL_CALL")),
        (Bedrock, Answer(finish_reason="malformed_tool_use")),
        (Ollama, Answer(status=500, text="error parsing tool call: raw='{', err=unexpected end")),
    ],
)
async def test_a_call_that_the_provider_cannot_parse_gets_a_correction(provider, answer, ledger):
    with provider(answer) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert "could not be parsed" in reply.correction and not calls_in(reply.message)
    assert len(server.received) == 1


async def test_a_filtered_reply_is_charged_and_not_retried(ledger):
    with OpenAIChat(Answer(finish_reason="content_filter")) as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(RequestError, match="content filter"):
                await models.complete(request(server.model))
    assert len(server.received) == 1 and ledger.state.cost.by_role["worker"].output_tokens == 50


@pytest.mark.parametrize("provider", KEYED)
async def test_keys_and_addresses_come_from_the_user_not_the_daemon(
    provider, ledger, monkeypatch, closed_port
):
    with provider() as server:
        for name in server.environ:
            monkeypatch.setenv(name, "stale" if "KEY" in name else f"http://{closed_port}")
        async with open_client(ledger, server.environ) as models:
            await models.complete(request(server.model))
    [received] = server.received
    assert KEY in str(received.headers) and KEY not in received.path


@pytest.mark.parametrize("provider", KEYED)
async def test_an_endpoint_gets_no_key_that_it_did_not_name(provider, ledger, monkeypatch):
    with provider() as server:
        key_variable, base_variable = server.environ
        monkeypatch.setenv(key_variable, KEY)
        endpoints = {server.model: {"api_base": server.environ[base_variable]}}
        async with open_client(ledger, {key_variable: KEY}, endpoints) as models:
            await models.complete(request(server.model))
    assert KEY not in str(server.received)
