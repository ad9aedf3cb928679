"""Every way that a run stops leads to `resume`, from each agent's last turn."""

import threading

import pytest

from coase.records.steering import Retry, Say, Skip
from tests.support.model_server import Answer
from tests.support.scripts import FINISH, call, delegate, task, when_told, write
from tests.support.swarm import lacks_only_work


def start_with_waiting_worker(swarm):
    """Start a run whose worker has written a file, and waits for its second reply."""
    scripts, go = swarm.scripts, threading.Event()
    swarm.create(verify="test -f a")
    scripts.plan(task("a", "a"))
    scripts["worker"] = [write("a", "a"), scripts.once(go.is_set, call("outline")), FINISH]
    swarm.start()
    scripts.wait(lambda: scripts.reached("a", 1))
    return go


def test_a_pause_waits_for_the_call_in_flight_and_repeats_nothing(swarm, scripts):
    go = start_with_waiting_worker(swarm)

    paused = swarm.pause()
    swarm.steer(Say(text="This is served after the pause has been asked for."))
    go.set()
    paused.result()

    assert (swarm.state.phase, scripts.reached("a", 2)) == ("paused", False)
    scripts["planner:root"].append(FINISH)
    assert swarm.resume().phase == "verified"
    assert [each.step for each in scripts.asked("worker")] == [0, 1, 2]
    assert swarm.state.cost.usd == pytest.approx(swarm.server.spent(1, 5))


def test_a_stop_keeps_the_draft_and_charges_the_abandoned_call_in_full(swarm, scripts):
    go = start_with_waiting_worker(swarm)
    [reserved] = swarm.state.cost.in_flight.values()
    spent = swarm.state.cost.usd

    swarm.stop()

    receipt = swarm.receipt("a")
    assert (receipt.stop_reason, swarm.landed("a", receipt.result)) == ("human_interrupt", "a")
    assert swarm.state.cost.usd == pytest.approx(spent + reserved.usd)
    go.set()
    assert swarm.resume().phase == "verified"
    assert len(swarm.state.tasks["a"].receipts) == 1


def test_a_spent_budget_stops_the_run_after_a_warning(swarm, scripts):
    swarm.create(budget={"usd": 0.5})
    scripts.plan(*(task(name, name) for name in "abc"))

    def spend(turn):
        if swarm.state.cost.usd > 0.4:
            scripts.wait(lambda: "of the $0.50 budget is spent" in "".join(swarm.state.notices))
        return (
            FINISH
            if turn.step == 12
            else Answer([write(turn.task, str(turn.step))], output_tokens=4000)
        )

    scripts["worker"] = spend

    run = swarm.run()

    assert (run.phase, run.stop_reason) == ("stopped", "budget_cap")
    assert 0.4 < swarm.server.spent(1, 5) <= 0.5
    assert swarm.resume(budget={"usd": 5}).phase == "verified"


def test_the_time_limit_stops_a_run(swarm, scripts):
    swarm.create(budget={"minutes": 0.005})
    scripts["planner"] = [scripts.once(lambda: swarm.state.resumptions, FINISH)]

    assert swarm.run().stop_reason == "wall_clock"
    assert lacks_only_work(swarm.resume(budget={"minutes": 5}))


def test_a_bad_key_pauses_the_run_once_and_fails_no_task(swarm, scripts):
    swarm.create()
    scripts.plan(*(task(name, name) for name in "abc"))
    refused = Answer(status=401)
    scripts["worker"] = [
        lambda turn: [write(turn.task, ""), FINISH] if swarm.state.resumptions else refused
    ]

    run = swarm.run()

    assert run.phase == "paused" and "openai/worker" in run.detail
    assert {run.error_cause, swarm.receipt("root").error_cause} == {"account"}
    assert swarm.resume().phase == "verified"
    assert len(run.tasks.receipts()) == 4


def test_the_user_retries_a_task_on_another_model(swarm, scripts):
    swarm.create(verify="test -f a")
    scripts["planner"] = [delegate(task("a", "a")), call("give_up", reason="Too hard."), FINISH]
    scripts["friend"] = [None, when_told("Think harder.", [write("a", "a"), FINISH])]
    swarm.run()

    swarm.steer(Retry(task="a", model="openai/friend", note="Think harder."))

    assert swarm.resume().phase == "verified"
    assert [each.owner for each in swarm.state.tasks["a"].receipts] == [
        "openai/worker",
        "openai/friend",
    ]


def test_a_skipped_task_keeps_its_draft_and_those_after_it_go_on(swarm, scripts):
    swarm.create()
    scripts["planner"] = [delegate(task("a", "a"), task("b", "b", after=["a"])), FINISH, FINISH]
    scripts["worker:a"] = [write("a", "half"), scripts.once(lambda: False, FINISH)]
    scripts["worker:b"] = [when_told("was skipped", [write("b", ""), FINISH])]
    swarm.start()
    scripts.wait(lambda: scripts.reached("a", 1))

    swarm.steer(Skip(task="a"))

    assert swarm.end().phase == "verified"
    assert (swarm.state_of("a"), swarm.landed("a", swarm.receipt("a").result)) == ("killed", "half")


def test_a_skipped_task_stays_out_when_the_one_before_it_is_retried(swarm, scripts):
    swarm.create()
    stranded = scripts.once(lambda: swarm.state_of("b") == "killed", call("give_up", reason="No."))
    scripts["planner"] = [delegate(task("a", "a"), task("b", "b", after=["a"])), stranded]
    swarm.run()
    swarm.steer(Skip(task="b"))

    swarm.steer(Retry(task="a"))

    assert (swarm.state_of("a"), swarm.state_of("b")) == ("queued", "killed")


def test_a_task_skipped_in_mid_command_can_be_retried_with_a_whole_history(swarm, scripts):
    swarm.create(verify="test -f a")
    scripts["planner"] = [delegate(task("a", "a")), call("give_up", reason="Skipped."), FINISH]
    retried = when_told("ended before this call did", [write("a", "a"), FINISH])
    scripts["worker"] = [call("run", command="sleep 600"), retried]
    swarm.start()
    scripts.wait(lambda: swarm.transcript("a").pending)
    swarm.steer(Skip(task="a"))
    swarm.end()

    swarm.steer(Retry(task="a"))

    assert swarm.resume().phase == "verified"
    roles = [each["role"] for each in scripts.asked("worker")[-1].request["messages"]]
    assert roles[-3:] == ["assistant", "tool", "user"]
