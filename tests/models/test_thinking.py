"""Thinking goes back to a provider whole where it is valid, and nowhere else."""

import itertools
import json

import pytest

from coase.journal.transcript import Transcript
from coase.models.messages import calls_in
from coase.records.turns import AgentStarted, CallAnswered, Compressed, Replied
from tests.models.conversation import OPENING, READ, open_client, request, with_results
from tests.models.providers import (
    ALL,
    SIGNATURE,
    Anthropic,
    Bedrock,
    DeepSeek,
    Gemini,
    OpenAIResponses,
    OpenRouter,
)
from tests.models.providers.openrouter import CLAUDE
from tests.support.model_server import Answer

TWO_CALLS = Answer([READ, READ], text="Looking.")


async def after_turns(turns, models, model, history=OPENING):
    """The history after so many more turns, each of which has been through the journal's JSON."""
    for _ in range(turns):
        reply = await models.complete(request(model, history, effort_from="worker"))
        history = with_results(history, json.loads(json.dumps(reply.message)))
    return history


def signatures_in(server):
    return [json.dumps(body).count(f'"{SIGNATURE}') for body in server.bodies]


@pytest.mark.parametrize(
    ("provider", "each_turn"),
    [(Anthropic, 2), (Bedrock, 2), (OpenAIResponses, 2), (Gemini, 1), (OpenRouter, 1)],
)
async def test_thinking_between_calls_goes_back_whole_and_in_order(provider, each_turn, ledger):
    with provider(TWO_CALLS, TWO_CALLS) as server:
        async with open_client(ledger, server.environ) as models:
            await after_turns(3, models, server.model)
    assert not server.refusals
    assert signatures_in(server) == [0, each_turn, 2 * each_turn]
    assert json.dumps(server.bodies[1]).count("Looking.") == 1
    assert not any(note in json.dumps(server.bodies) for note in ("written_by", "segments"))


async def test_thinking_that_was_refused_once_is_not_sent_again_even_after_a_resume(ledger):
    stale = Answer(status=400, text="messages.1.content.0: Invalid `signature` in `thinking` block")
    with Anthropic(Answer([READ]), stale, Answer([READ]), Answer([READ])) as server:
        async with open_client(ledger, server.environ) as models:
            history = await after_turns(2, models, server.model)
        async with open_client(ledger, server.environ) as models:
            await after_turns(2, models, server.model, history)
    assert signatures_in(server) == [0, 1, 0, 1, 2] and not server.refusals


async def test_openrouters_reasoning_details_go_back_at_the_top_level(ledger):
    with OpenRouter(Answer([READ])) as server:
        async with open_client(ledger, server.environ) as models:
            await after_turns(2, models, server.model)
    replayed = server.bodies[1]["messages"][2]
    assert replayed["reasoning_details"][0]["data"].startswith(SIGNATURE)
    assert "provider_specific_fields" not in replayed


@pytest.mark.parametrize("first", ALL)
async def test_a_history_can_move_to_any_other_provider_and_back(first, ledger):
    with first(*[TWO_CALLS] * len(ALL)) as home:
        async with open_client(ledger, home.environ) as home_models:
            start = await after_turns(1, home_models, home.model)
            for second in itertools.filterfalse(lambda each: each is first, ALL):
                with second(TWO_CALLS) as away:
                    async with open_client(ledger, away.environ) as models:
                        history = await after_turns(2, models, away.model, start)
                await after_turns(1, home_models, home.model, history)
                assert set(away.refusals + home.refusals) <= {"Not Found"}, second
                assert signatures_in(away)[0] == 0, second


@pytest.mark.parametrize(
    ("provider", "other"),
    [
        (Anthropic, "anthropic/claude-haiku-4-5"),
        (Gemini, "gemini/gemini-3.8-flash"),
        (OpenRouter, f"openrouter/{CLAUDE}"),
    ],
)
async def test_thinking_does_not_go_to_another_model_of_the_same_provider(provider, other, ledger):
    with provider(TWO_CALLS) as server:
        async with open_client(ledger, server.environ) as models:
            await after_turns(1, models, other, await after_turns(1, models, server.model))
    assert signatures_in(server) == [0, 0] and not server.refusals


@pytest.mark.parametrize(
    ("provider", "model", "kept"),
    [
        (Anthropic, Anthropic.model, None),
        (Anthropic, "anthropic/claude-haiku-4-5", None),
        (Bedrock, Bedrock.model, None),
        (OpenAIResponses, OpenAIResponses.model, None),
        (OpenRouter, f"openrouter/{CLAUDE}", None),
        (OpenRouter, OpenRouter.model, SIGNATURE),
        (Gemini, Gemini.model, SIGNATURE),
        (DeepSeek, DeepSeek.model, "Let me see."),
    ],
)
async def test_compression_keeps_the_thinking_that_is_still_valid(provider, model, kept, ledger):
    transcript = Transcript()
    transcript.apply(AgentStarted(agent="a", task="a", role="worker", system="Do.", opening="It."))
    with provider(*[TWO_CALLS] * 4) as server:
        async with open_client(ledger, server.environ) as models:
            for turn in range(4):
                if turn == 2:
                    transcript.apply(Compressed(agent="a", summary="You read a.py.", kept=3))
                history = transcript.history()
                reply = await models.complete(request(model, history, effort_from="worker"))
                transcript.apply(Replied(agent="a", message=reply.message))
                for _ in calls_in(reply.message):
                    transcript.apply(CallAnswered(agent="a", text="ok"))
    assert not server.refusals
    compressed = json.dumps(server.bodies[2])
    assert "You read a.py." in compressed and compressed.count("Looking.") == 1
    assert kept in compressed if kept else SIGNATURE not in compressed
    assert "provider_specific_fields" not in compressed and "before_summary" not in compressed
