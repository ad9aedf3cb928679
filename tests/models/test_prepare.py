"""Checks on a model that happen before any money is spent."""

import json
import os
import subprocess
import sys
import threading

import anyio
import pytest

from coase.models.access import key_variables
from coase.models.catalog import TokenLimits
from coase.models.choice import DEFAULTS
from coase.records.errors import CoaseError
from tests.models.conversation import SCRIPTED, open_client, request, scripted_endpoints
from tests.models.providers import KEY, Anthropic, Ollama
from tests.support.model_server import Answer, ModelServer

KEYS = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], KEY)
HAIKU = "anthropic/claude-haiku-4-5"
REMOTE = "https://models.invalid/v1"


@pytest.mark.parametrize(
    ("name", "endpoint", "environ", "expected"),
    [
        (HAIKU, {}, {}, "ANTHROPIC_API_KEY is not set"),
        (HAIKU, {}, {"ANTHROPIC_API_KEY": " "}, "ANTHROPIC_API_KEY is not set"),
        (HAIKU, {}, {"ANTHROPIC_API_KEY": "sk-…"}, "Copy the key again"),
        (HAIKU, {"api_key_env": "MY_KEY"}, KEYS, "MY_KEY is not set"),
        ("groq/openai/gpt-oss-120b", {}, KEYS, "GROQ_API_KEY is not set"),
        ("openai/mine", {"api_base": REMOTE}, {}, "Set `input_price` and `output_price`"),
        ("openai/mine", {"api_base": REMOTE, "input_price": 1.0}, {}, "Only one of the prices"),
        ("anthropic/claude-hiaku-4-5", {}, KEYS, f"Did you mean `{HAIKU}`?"),
        ("antropic/claude-haiku-4-5", {}, KEYS, "Did you mean `anthropic`?"),
        ("my-model", {}, KEYS, "`openai/my-model` for any OpenAI-compatible server"),
        ("openai/mine", {"api_base": "localhost:8080"}, {}, "is not a URL"),
        ("openai/mine", {"api_base": "http://localhost:eighty"}, {}, "is not a URL"),
        (HAIKU, {"context_window": 4000, "max_output_tokens": 4000}, KEYS, "none for a prompt"),
    ],
)
async def test_an_unusable_model_is_refused_with_advice(
    name, endpoint, environ, expected, ledger, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the daemon's own")
    async with open_client(ledger, environ, {name: endpoint}) as models:
        with pytest.raises(CoaseError) as caught:
            await models.prepare([name])
    assert expected in str(caught.value)


async def test_the_default_models_are_known_to_litellm(ledger):
    names = [name for pair in DEFAULTS.values() for name in pair]
    keys = {key_variables(provider)[0]: KEY for provider in DEFAULTS}
    async with open_client(ledger, keys) as models:
        await models.prepare(names)
        assert all(models.limits(name).context_window >= 200_000 for name in names)


async def test_a_known_model_needs_no_provider_in_its_name_and_a_key_may_end_a_line(ledger):
    with Anthropic() as server:
        async with open_client(
            ledger, {**server.environ, "ANTHROPIC_API_KEY": f"{KEY}\r\n"}
        ) as models:
            await models.complete(request("claude-haiku-4-5"))
    assert server.received[0].headers["x-api-key"] == KEY and ledger.state.cost.usd > 0


async def test_an_unpriced_model_on_this_machine_is_free(ledger):
    with ModelServer(lambda _: Answer(text="Hello.")) as server:
        async with open_client(ledger, {}, {"openai/mine": {"api_base": server.url}}) as models:
            await models.complete(request("openai/mine"))
            assert models.limits("openai/mine") == TokenLimits(32_768, 8_192)
    assert ledger.state.cost.usd == 0 and ledger.state.cost.by_role["worker"].calls == 1
    async with open_client(ledger, {}, {"openai/mine": {"api_base": REMOTE}}) as models:
        with pytest.raises(CoaseError, match="price of openai/mine is not known"):
            await models.prepare(["openai/mine"])


async def test_an_ollama_that_is_not_running_is_named(ledger, closed_port):
    async with open_client(ledger, {"OLLAMA_HOST": closed_port}) as models:
        with pytest.raises(CoaseError, match=rf"does not answer at {closed_port} .*`ollama serve`"):
            await models.prepare([Ollama.model])


async def test_a_model_that_ollama_lacks_is_named(ledger):
    with Ollama() as server:
        async with open_client(ledger, server.environ) as models:
            with pytest.raises(CoaseError, match=r"ollama pull coder:8b.*Did you mean `coder:7b`"):
                await models.prepare(["ollama_chat/coder:8b"])


async def test_ollamas_window_is_the_models_own_if_that_is_small(ledger):
    with Ollama() as server:
        server.installed["coder:7b"]["window"] = 8192
        async with open_client(ledger, server.environ) as models:
            await models.prepare([server.model])
            assert models.limits(server.model) == TokenLimits(8192, 2048)


async def test_a_run_that_ends_leaves_another_runs_calls_alone(ledger):
    arrived, release = threading.Event(), threading.Event()

    def answer(_):
        if not arrived.is_set():
            arrived.set()
            release.wait()
        return Answer(text="Done.")

    with ModelServer(answer) as server:
        async with (
            open_client(ledger, {}, scripted_endpoints(server)) as slow,
            anyio.create_task_group() as group,
        ):
            group.start_soon(slow.complete, request(SCRIPTED))
            await anyio.to_thread.run_sync(arrived.wait)
            async with open_client(ledger, {}, scripted_endpoints(server)) as quick:
                await quick.complete(request(SCRIPTED))
            release.set()
    assert len(server.requests) == 2


async def test_more_calls_can_be_open_than_litellm_allows_by_default(ledger):
    all_open = threading.Barrier(520, timeout=120)

    def answer(_):
        all_open.wait()
        return Answer(text="Done.")

    with ModelServer(answer) as server:
        async with open_client(ledger, {}, scripted_endpoints(server), usd=100.0) as models:
            await models.prepare([SCRIPTED])
            async with anyio.create_task_group() as group:
                for _ in range(all_open.parties):
                    group.start_soon(models.complete, request(SCRIPTED, tools=()))
    assert len(server.requests) == all_open.parties


LOADING = """
import json, os, sys, anyio

attempts = []
def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        attempts.append(repr(arguments))
        raise OSError
sys.addaudithook(refuse_the_network)

from coase.models import choice, client
before = "litellm" in sys.modules
anyio.run(client.warm_up)
from litellm import constants
print(json.dumps([before, attempts, os.environ.get("FROM_DOTENV"), constants.AIOHTTP_SO_KEEPALIVE]))
"""


def test_litellm_loads_late_silently_and_without_the_network_or_a_dotenv(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=yes\n")
    environ = {k: v for k, v in os.environ.items() if not k.startswith(("LITELLM_", "AIOHTTP_"))}
    done = subprocess.run(
        [sys.executable, "-c", LOADING], cwd=tmp_path, env=environ, capture_output=True, text=True
    )
    assert done.stderr == ""
    assert json.loads(done.stdout) == [False, [], None, True]
