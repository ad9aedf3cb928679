"""Transient failures are retried. Permanent ones raise one clear error."""

import asyncio
import random
import socket
import ssl
import subprocess
import threading
import traceback

import anyio
import pytest

from coase.models.errors import AccountError, ContextOverflowError, RequestError
from coase.models.messages import calls_in
from tests.models.conversation import READ, SCRIPTED, open_client, request, scripted_endpoints
from tests.models.providers import (
    ALL,
    KEY,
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
from tests.support.model_server import Answer, ModelServer, Response
from tests.support.programs import need


async def failure_of(provider, step, ledger):
    with provider(step) as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises((AccountError, ContextOverflowError, RequestError)) as caught:
                await models.complete(request(server.model))
    assert len(server.received) == 1
    assert ledger.state.cost.usd == 0 and not ledger.state.cost.in_flight
    return caught.value


@pytest.mark.parametrize("provider", ALL)
async def test_refusals_are_retried_and_cost_nothing(provider, ledger):
    refusals = [Answer(status=status) for status in (429, 500, 502, 503, 529)]
    with provider(*refusals, Answer([READ])) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert calls_in(reply.message)
    assert len(server.received) == 6
    assert ledger.state.cost.by_role["worker"].calls == 1 and ledger.state.cost.usd < 0.01
    began, ended = ledger.state.notices
    assert began.startswith("Waiting for 127.0.0.1") and "HTTP 503" in began
    assert ended.endswith("is answering again.")


@pytest.mark.parametrize("provider", PAID)
async def test_every_try_that_may_be_billed_is_charged_its_reservation(provider, ledger):
    lost = [
        Answer(text="Lost.", fault="hang_up"),
        Answer(text="Lost.", fault="half_a_body"),
        Answer(status=504),
        Response(b"<html>Welcome to the hotel's network</html>"),
        Response({"choices": [], "candidates": [], "output": []}),
    ]
    with provider(*lost) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert reply.message["content"] == "Done."
    # Equal counts also show that litellm made no try of its own.
    assert len(server.received) == ledger.state.cost.by_role["worker"].calls == 6
    assert ledger.state.cost.usd > 5 * 16_384 * 0.8e-6


@pytest.mark.parametrize("provider", ALL)
async def test_a_call_that_times_out_is_tried_again_and_the_user_is_told(provider, ledger):
    release = threading.Event()
    with provider(lambda: release.wait() and Answer(text="Late.")) as server:
        async with open_client(ledger, server.environ, {server.model: {"timeout": 0.3}}) as models:
            reply = await models.complete(request(server.model))
        release.set()
    assert reply.message["content"] == "Done."
    assert ledger.state.cost.by_role["worker"].calls >= 2
    assert "no reply in 0.3 s (`timeout` under" in ledger.state.notices[0]


@pytest.mark.parametrize("provider", PAID)
async def test_an_unreachable_provider_is_waited_for_at_no_cost(provider, ledger, closed_port):
    endpoint = {"api_base": f"http://{closed_port}/v1", "api_key_env": "A_KEY"}
    endpoints = {provider.model: {**endpoint, "input_price": 1.0, "output_price": 5.0}}
    async with (
        open_client(ledger, {"A_KEY": KEY}, endpoints) as models,
        anyio.create_task_group() as group,
    ):
        group.start_soon(models.complete, request(provider.model))
        await ledger.until(lambda: ledger.state.notices)
        assert ledger.state.cost.usd == 0
        group.cancel_scope.cancel()
    assert ledger.state.notices == [
        f"Waiting for {closed_port}: no connection. Calls will be tried again."
    ]


GEMINI_RATE_LIMIT = {
    "error": {
        "code": 429,
        "message": "You exceeded your current quota, please check your plan and billing details.",
        "details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "340s"}],
    }
}


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        *((each, Answer(status=429, headers={"Retry-After": "600"})) for each in ALL),
        (Anthropic, Answer(status=529, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})),
        (Gemini, Response(GEMINI_RATE_LIMIT, 429)),
    ],
)
async def test_retry_after_holds_back_every_caller(provider, refusal, ledger):
    with provider(refusal) as server:
        async with (
            open_client(ledger, server.environ) as models,
            anyio.create_task_group() as group,
        ):
            group.start_soon(models.complete, request(server.model))
            await ledger.until(lambda: ledger.state.notices)
            group.start_soon(models.complete, request(server.model, task="b"))
            await anyio.wait_all_tasks_blocked()
            assert not ledger.state.cost.in_flight
            group.cancel_scope.cancel()
    assert len(server.received) == 1


async def test_a_request_fails_after_eight_empty_responses(ledger):
    with ModelServer(lambda _: Answer(fault="no_choices")) as server:
        async with open_client(ledger, {}, scripted_endpoints(server)) as models:
            with pytest.raises(RequestError, match="an empty response 8 times"):
                await models.complete(request(SCRIPTED))
    assert ledger.state.cost.usd == pytest.approx(server.spent(1, 5))


async def test_with_three_calls_in_ten_failing_all_finish_within_the_budget(ledger):
    chance, replies = random.Random(8), []
    faults = [Answer(status=status) for status in (429, 500, 529)]
    faults += [
        Answer([READ], fault=f) for f in ("hang_up", "half_a_body", "no_choices", "no_usage")
    ]

    async def work(task):
        for _ in range(8):
            replies.append(await models.complete(request(SCRIPTED, task=task)))

    def answer(_):
        return chance.choice(faults) if chance.random() < 0.3 else Answer([READ])

    with ModelServer(answer) as server:
        async with (
            open_client(ledger, {}, scripted_endpoints(server), usd=2.0) as models,
            anyio.create_task_group() as group,
        ):
            for task in "abcdefgh":
                group.start_soon(work, task)
    assert len(server.requests) > len(replies) == 64
    assert all(calls_in(reply.message) for reply in replies)
    assert server.spent(1, 5) <= ledger.state.cost.usd <= 2.0


async def test_an_untrusted_certificate_is_not_retried(ledger, tmp_path):
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out certificate"
    subprocess.run([need("openssl"), *make.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    async with await asyncio.start_server(lambda *_: None, "127.0.0.1", 0, ssl=context) as server:
        base = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with open_client(ledger, {}, {Anthropic.model: {"api_base": base}}) as models:
            with pytest.raises(AccountError, match="SSL_CERT_FILE"):
                await models.complete(request(Anthropic.model))
    assert ledger.state.cost.usd == 0


NO_QUOTA = {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}


def over_the_cap(code):
    error = {"type": "rate_limit_error", "message": "No.", "details": {"error_code": code}}
    return Response({"type": "error", "error": error}, 429)


@pytest.mark.parametrize(
    ("provider", "step", "advice"),
    [
        (Anthropic, Answer(status=401, text="invalid x-api-key"), "Set ANTHROPIC_API_KEY"),
        (Anthropic, Answer(status=400, text="Your credit balance is too low"), "Add credit"),
        (Anthropic, over_the_cap("enforced_spend_limit_reached"), "raise its spending limit"),
        (Anthropic, over_the_cap("contract_spend_limit_reached"), "raise its spending limit"),
        (Bedrock, Answer(status=400, text="The provided model identifier is invalid."), "name"),
        (Bedrock, Answer(status=400, text="with on-demand throughput isn't supported"), "profiles"),
        (DeepSeek, Answer(status=402, text="Insufficient Balance"), "Add credit"),
        (OpenRouter, Answer(status=403, text="Key limit exceeded"), "raise its spending limit"),
        (OpenRouter, Answer(status=404, text="No endpoints support tool use"), '`tools = "json"`'),
        (Anthropic, Answer(status=404, text="model: claude"), "Check the model's name"),
        (OpenAIChat, Answer(status=401, text="Incorrect API key"), "Set OPENAI_API_KEY"),
        (OpenAIChat, Answer(status=402, text="Insufficient Balance"), "Add credit"),
        (OpenAIChat, Answer(status=400, text="Use /v1/responses"), "`openai/responses/gpt-5.4"),
        (OpenAIChat, Response(NO_QUOTA, 429), "Add credit"),
        (OpenAIResponses, Response(NO_QUOTA, 429), "Add credit"),
        (OpenAIResponses, Answer(status=403, text="Not verified"), "Set OPENAI_API_KEY"),
        (Gemini, Answer(status=400, text="API key not valid."), "Set GEMINI_API_KEY"),
        (Gemini, Answer(status=429, text="Quota exceeded for metric: x, limit: 0"), "Add credit"),
        (Ollama, Answer(status=400, text="small does not support tools"), '`tools = "json"`'),
        (Ollama, Answer(status=500, text="model requires more system memory"), "`context_window`"),
    ],
)
async def test_an_error_that_only_the_user_can_fix_says_how(provider, step, advice, ledger):
    error = await failure_of(provider, step, ledger)
    assert isinstance(error, AccountError)
    assert provider.model in str(error) and advice in str(error)


@pytest.mark.parametrize(
    ("provider", "status", "text"),
    [
        (Anthropic, 400, "prompt is too long: 1000001 tokens > 1000000 maximum"),
        (Anthropic, 413, "Request exceeds the maximum size"),
        (OpenAIChat, 400, "This model's maximum context length is 272000 tokens."),
        (OpenAIChat, 429, "Request too large for gpt on tokens per min (TPM): Limit 30000"),
        (OpenAIResponses, 400, "Your input exceeds the context window of this model."),
        (Gemini, 400, "The input token count exceeds the maximum number of tokens allowed"),
        (Bedrock, 400, "Input is too long for requested model."),
        (OpenAIChat, 400, "The input is too long."),
        (OpenAIChat, 400, "Current length is 9000 while limit is 8192"),  # Only litellm knows it.
        (OpenRouter, 400, "This endpoint's maximum context length is 200000 tokens."),
        (Ollama, 400, "the input length exceeds the context length"),
    ],
)
async def test_a_prompt_that_is_too_long_raises_context_overflow(provider, status, text, ledger):
    error = await failure_of(provider, Answer(status=status, text=text), ledger)
    assert isinstance(error, ContextOverflowError)


@pytest.mark.parametrize(
    ("provider", "step"),
    [
        (Gemini, Answer(finish_reason="OTHER")),
        (Gemini, Answer(text="Half of", finish_reason="LANGUAGE")),
        (Bedrock, Answer(finish_reason="malformed_model_output")),
        (DeepSeek, Answer(text="Half of", finish_reason="insufficient_system_resource")),
        (Bedrock, Answer(status=429, text="Too many tokens, please wait before trying again.")),
        (Bedrock, Answer(status=424, text="The system encountered an unexpected error.")),
    ],
)
async def test_a_stop_that_may_not_recur_is_tried_again(provider, step, ledger):
    with provider(step) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert reply.message["content"] == "Done." and len(server.received) == 2
    assert ledger.state.cost.usd < 0.02  # Its usage, not its reservation.


async def test_a_reply_withheld_as_a_recitation_gets_a_correction(ledger):
    with Gemini(Answer(finish_reason="RECITATION")) as server:
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
    assert "in your own words" in reply.correction
    assert ledger.state.cost.by_role["worker"].output_tokens == 50


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        (ModuleNotFoundError("No module named 'google.auth'"), r"not installed \(No.*google.auth"),
        (RuntimeError(f"The token {KEY} has no scope"), r"No request could be sent.*\[key]"),
    ],
)
async def test_an_error_before_the_request_is_sent_is_neither_charged_nor_retried(
    cause, advice, ledger, litellm, monkeypatch
):
    tries = []

    def fail(*_, **__):
        tries.append(cause)
        raise cause

    monkeypatch.setattr(litellm.AnthropicConfig, "transform_request", fail)
    with Anthropic() as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(AccountError, match=advice):
                await models.complete(request(server.model))
    assert (len(tries), server.received, ledger.state.cost.usd) == (1, [], 0)


async def test_a_dead_connection_is_probed_while_a_long_reply_is_awaited(ledger, monkeypatch):
    probed, connect = [], socket.socket.connect

    def spy(self, address):
        idle = getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE
        first, gap, count = (
            self.getsockopt(socket.IPPROTO_TCP, option)
            for option in (idle, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
        )
        if self.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):
            probed.append(first + gap * count)
        return connect(self, address)

    for provider in ALL:
        with provider() as server, monkeypatch.context() as patch:
            async with open_client(ledger, server.environ) as models:
                await models.prepare([server.model])
                patch.setattr(socket.socket, "connect", spy)
                await models.complete(request(server.model))
        assert 120 in probed, provider
        probed.clear()


@pytest.mark.parametrize("provider", ALL)
async def test_a_rejected_request_is_not_sent_again(provider, ledger):
    step = Answer(status=400, text="Bad schema for the tool\n`rate_limit` \x1b[31m")
    error = await failure_of(provider, step, ledger)
    assert isinstance(error, RequestError)
    assert str(error).endswith("Bad schema for the tool `rate_limit` [31m")


@pytest.mark.parametrize("provider", PAID)
async def test_a_key_that_the_provider_echoes_is_redacted(provider, ledger, capfd, caplog):
    script = [Answer(status=status, text=f"Key {KEY} is bad") for status in (500,) * 4 + (401,)]
    with provider(*script) as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(AccountError, match=r"Key \[key\] is bad") as caught:
                await models.complete(request(server.model))
    assert ledger.state.notices and KEY not in str(ledger.state.notices)
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert tuple(capfd.readouterr()) == ("", "")
