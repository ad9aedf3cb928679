"""Whole runs on a provider that fails."""

import itertools
import threading

import anyio
import pytest

from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.records.errors import CoaseError
from tests.models.conversation import (
    OPENING,
    READ,
    SCRIPTED,
    open_client,
    request,
    scripted_endpoints,
)
from tests.support.model_server import Answer, ModelServer
from tests.support.scripts import FINISH, Turn, configuration, task, write

SPARE = "openai/spare"
SOON = {"Retry-After": "0.01"}
FAULTS = (429, 500, 529, "silence", "hang_up", "half_a_body", "no_choices", "no_usage", "length")


@pytest.fixture
def ledger(tmp_path):
    with Journal(tmp_path / "journal.sqlite") as journal:
        yield Ledger(journal, "run")


def with_fallback(server, **more):
    spare = scripted_endpoints(server, input_price=10.0, output_price=50.0, **more)[SCRIPTED]
    return scripted_endpoints(server, fallback=SPARE) | {SPARE: spare}


def test_with_three_calls_in_ten_failing_a_run_is_verified_within_its_budget(swarm, scripts):
    names = "abcdefgh"
    faults, calls, injected = itertools.cycle(FAULTS), itertools.count(), []
    lock = threading.Lock()

    def work(turn):
        written = any(each["role"] == "tool" for each in turn.request["messages"])
        return FINISH if written else write(turn.task, f"{turn.task}\n")

    def unreliable(request):
        with lock:
            injected.append(fault := next(faults) if next(calls) % 10 in (2, 5, 6) else None)
        if fault == "length" and Turn(request).role != "planner":
            return Answer(text="I will", finish_reason="length")
        if fault == "silence":
            scripts.over.wait()
        if isinstance(fault, int):
            return Answer(status=fault, headers=SOON)
        answer = scripts.answer(request)
        answer.fault = fault
        return answer

    scripts.plan(*(task(name, name, check=f"test -f {name}") for name in names))
    scripts["worker"] = work
    swarm.server.answer = unreliable
    endpoints = configuration(swarm.server.url)["endpoints"]
    swarm.create(
        verify=f"cat {' '.join(names)}",
        endpoints={name: each | {"timeout": 3} for name, each in endpoints.items()},
        review={"lenses": ["output"]},
        budget={"usd": 1},
    )
    state = swarm.run()
    assert state.phase == "verified" and set(injected) == {None, *FAULTS}
    assert [each.attempt for each in state.tasks.receipts()] == [1] * (len(names) + 1)
    assert swarm.server.spent(1, 5) <= state.cost.usd <= 1


def test_a_fallback_carries_a_run_through_an_outage(swarm, scripts):
    scripts.plan(task("a", "a"))
    scripts["worker"] = lambda _: Answer(status=529, headers=SOON)
    scripts["friend"] = [write("a", "a\n"), FINISH]
    worker = configuration(swarm.server.url)["endpoints"]["openai/worker"]
    swarm.create(endpoints={"openai/worker": worker | {"fallback": "openai/friend"}})
    state = swarm.run()
    assert state.phase == "verified" and swarm.landed("a") == "a"
    assert len(scripts.asked("worker")) == 4
    assert sum("its calls go to openai/friend" in each for each in state.notices) == 1


async def test_a_fallback_is_charged_at_its_own_price_until_the_model_recovers(ledger):
    down = {"scripted"}
    thought = {"role": "assistant", "content": "Hm.", "reasoning_content": "signed"}
    history = [*OPENING, thought, {"role": "user", "content": "Go on."}]
    with ModelServer(lambda r: Answer([READ], status=500 if r["model"] in down else 200)) as server:
        async with open_client(ledger, {}, with_fallback(server)) as models:
            await models.complete(request(SCRIPTED, history))
            assert ledger.state.cost.usd == pytest.approx(server.spent(10, 50))
            assert "signed" not in str(server.requests[-1])
            down.clear()
            with anyio.fail_after(60):
                while server.requests[-1]["model"] == "spare":
                    await models.complete(request(SCRIPTED))
    assert ledger.state.notices[-1] == f"{SCRIPTED} is in use again."


async def test_when_the_fallback_fails_too_the_two_take_turns(ledger):
    answers = iter([*[Answer(status=500)] * 10, Answer([READ])])
    with ModelServer(lambda _: next(answers)) as server:
        async with open_client(ledger, {}, with_fallback(server)) as models:
            await models.complete(request(SCRIPTED))
    asked = [each["model"] for each in server.requests]
    assert asked == [*["scripted"] * 4, *["spare"] * 4, "scripted", "spare", "scripted"]


async def test_a_prompt_that_the_fallback_has_no_room_for_waits(ledger):
    answers = iter([*[Answer(status=500)] * 6, Answer([READ])])
    history = [*OPENING, {"role": "user", "content": "word " * 8000}]
    with ModelServer(lambda _: next(answers)) as server:
        async with open_client(ledger, {}, with_fallback(server, context_window=8000)) as models:
            await models.complete(request(SCRIPTED, history))
    assert {each["model"] for each in server.requests} == {"scripted"}


@pytest.mark.parametrize(
    ("fallback", "cause"),
    [("acp:claude", "cannot be a harness"), ("anthropic/claude-haiku-4-5", "needs a key")],
)
async def test_a_fallback_that_cannot_be_used_is_refused_before_it_is_needed(
    ledger, fallback, cause
):
    with ModelServer(lambda _: Answer([READ])) as server:
        async with open_client(ledger, {}, scripted_endpoints(server, fallback=fallback)) as models:
            with pytest.raises(CoaseError, match=cause):
                await models.prepare([SCRIPTED])
