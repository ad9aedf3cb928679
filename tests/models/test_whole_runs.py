"""A whole run through each provider's own format, with compression, a fallback and a resume."""

import json

import pytest

from coase.records.errors import CoaseError
from tests.models.providers import ALL, OpenAIChat
from tests.support.model_server import Answer
from tests.support.scripts import FINISH, ROLES, call, delegate, task, write

WINDOW = 30_000
SUMMARY = "I wrote a.txt and b.txt."


def step(*names):
    """A turn with text and several calls, between which a model that reasons thinks again."""
    return Answer([write(f"{name}.txt", f"{name}\n") for name in names], text="Writing.")


def play(server, planner, worker):
    """Have the server take each role's steps from these lists."""

    def next_step(received):
        text, server.prompt_tokens = json.dumps(received.body), 1000
        if "The turns to compress" in text:
            return Answer(text=SUMMARY)
        taken = (worker if "Task: a" in text else planner).pop(0)
        return taken() if callable(taken) else taken

    server.next_step = next_step


@pytest.mark.parametrize(("provider", "spare"), list(zip(ALL, [*ALL[1:], ALL[0]], strict=True)))
def test_a_run_survives_compression_an_outage_and_a_pause(provider, spare, swarm, monkeypatch):
    def near_the_window():
        main.prompt_tokens = WINDOW - 4000
        return step("c", "d")

    planner = [
        Answer([call("search", pattern="a"), delegate(task("a", "*.txt"))]),
        Answer([FINISH]),
    ]
    outage = Answer(status=503, headers={"Retry-After": "600"})
    no_credit = Answer(status=402, text="Insufficient Balance")
    with provider() as main, spare() as other:
        before = [step("a", "b"), near_the_window, step("e", "f"), outage]
        play(main, planner, [*before, step("k", "l"), Answer([FINISH])])
        play(other, [], [step("g", "h"), step("i", "j"), no_credit])
        environ = other.environ | main.environ
        fallback = {}
        if "OPENAI_BASE_URL" in main.environ.keys() & other.environ.keys():
            fallback = {"api_base": other.environ["OPENAI_BASE_URL"]}
        for name, value in environ.items():
            monkeypatch.setenv(name, value)
        limits = {"context_window": WINDOW, "max_output_tokens": 4000}
        swarm.create(
            verify="cat a.txt c.txt e.txt g.txt i.txt k.txt",
            models=dict.fromkeys(ROLES, main.model),
            endpoints={main.model: {**limits, "fallback": other.model}, other.model: fallback},
        )
        state = swarm.run()
        assert state.phase == "paused" and "Add credit" in state.detail
        assert f"its calls go to {other.model}" in "".join(state.notices)
        state = swarm.resume()
    assert state.phase == "verified"
    assert [each.attempt for each in state.tasks.receipts()] == [1, 1]
    # A server with only Chat Completions is asked for /responses, once for each level and start.
    for server in (main, other):
        assert set(server.refusals) <= ({"Not Found"} if type(server) is OpenAIChat else set())
    transcript = swarm.transcript("a")
    assert SUMMARY in transcript.summary and 0 < transcript.summarised < transcript.compressed_at
    assert SUMMARY in json.dumps(other.bodies[-1])


def test_roles_reason_as_they_are_told_or_as_the_role_that_they_follow(swarm, scripts):
    scripts.plan(task("a", "a.txt"))
    scripts["worker"] = [call("ask", question="How?"), write("a.txt", "a\n"), FINISH]
    effort = {"planner": "high", "worker": "low", "reviewer": "minimal"}
    swarm.create(effort=effort, review={"lenses": ["output"]})
    assert swarm.run().phase == "verified"
    sent = {turn.role: turn.request["reasoning_effort"] for turn in scripts.turns}
    assert sent == {**effort, "friend": "high"}


def test_a_misspelt_role_under_effort_is_an_error(swarm):
    swarm.create(effort={"wroker": "low"})
    with pytest.raises(CoaseError, match=r"`effort\.wroker` names no role\. Did you mean `worker`"):
        swarm.start()


def test_a_compressor_that_says_nothing_loses_no_history(swarm, scripts):
    too_long = Answer(status=400, text="Input is too long for requested model.")
    steps = [write("a.txt", "the first draft\n"), too_long, FINISH]
    scripts.plan(task("a", "a.txt"))
    scripts["worker"] = lambda _: steps.pop(0)
    scripts["compressor"] = [Answer(text=" ")]
    swarm.create()
    assert swarm.run().phase == "verified"
    assert "the first draft" in scripts.asked("worker")[-1].seen
