"""The agent loop's handling of malformed replies, repetition and long histories."""

import json

import pytest

from tests.support.model_server import Answer
from tests.support.scripts import FINISH, call, when_told, write
from tests.support.swarm import lacks_only_work

SOLO = {"mode": "solo"}


@pytest.mark.parametrize(
    ("reply", "correction"),
    [
        (Answer(text="I would write a file."), "Call a tool"),
        (Answer([{"name": "write", "arguments": '{"path": "a", '}]), "not valid JSON"),
        (call("write", file="a", content=""), "Call it as write(path, content)"),
        (call("wirte", path="a", content=""), "Did you mean `write`?"),
        (Answer([write("a", "half")], finish_reason="length"), "cut off"),
        ([call("edit", path="a", old="x", new="y"), FINISH], "an earlier call failed"),
        ([call("run", command="false", must_pass=True), FINISH], "an earlier call failed"),
    ],
)
def test_a_bad_reply_changes_nothing_and_gets_a_correction(swarm, scripts, reply, correction):
    swarm.create(run=SOLO)
    scripts["planner"] = [reply, when_told(correction, FINISH)]

    assert lacks_only_work(swarm.run())


def test_finish_follows_a_command_that_passed_or_did_not_have_to(swarm, scripts):
    swarm.create(run=SOLO)
    commands = [call("run", command="false"), call("run", command="touch a", must_pass=True)]
    scripts["planner"] = [[*commands, FINISH]]

    assert swarm.run().phase == "verified"
    assert swarm.landed("a") == "" and len(scripts.turns) == 1


def test_commands_that_keep_failing_are_progress_while_they_change_files(swarm, scripts):
    swarm.create(run=SOLO)
    command = call("run", command="echo x >> a; test $(wc -l < a) = 8", must_pass=True)
    scripts["planner"] = lambda turn: [command, FINISH]

    assert swarm.run().phase == "verified" and len(scripts.turns) == 8


@pytest.mark.parametrize(
    "steps",
    [[call("edit", path="a", old="absent", new="b")], [write("a", "A"), write("a", "B")]],
    ids=["the same mistake", "there and back"],
)
def test_an_agent_that_goes_in_circles_is_warned_and_then_stopped(swarm, scripts, steps):
    swarm.create({"a": "a\n"}, run=SOLO)
    scripts["planner"] = lambda turn: steps[turn.step % len(steps)]

    assert swarm.run().stop_reason == "no_progress"
    assert len(scripts.turns) < 10
    assert "Use `ask`" in scripts.turns[-1].seen


def test_an_agent_is_warned_of_its_last_turns_and_its_work_is_kept(swarm, scripts):
    swarm.create(run=SOLO, budget={"max_turns": 7})
    scripts["planner"] = lambda turn: write("a", str(turn.step))

    assert swarm.run().stop_reason == "turn_cap"
    assert "5 turns left" in scripts.turns[2].latest
    assert swarm.landed("a", swarm.receipt("root").result) == "6"


def test_five_hundred_turns_fit_in_a_context_of_eight_thousand_tokens(swarm, scripts):
    swarm.create(window=8000, run=SOLO, budget={"max_turns": 600})
    turns = iter(range(500))

    def work(turn):
        number = next(turns, None)
        return FINISH if number is None else write("a", f"The text of turn {number}.")

    scripts["planner"] = work
    scripts["compressor"] = lambda turn: Answer(text=f"Summary {len(scripts.asked('compressor'))}.")

    assert swarm.run("Keep the brief in mind.\n").phase == "verified"

    for turn in scripts.turns:
        messages = turn.request["messages"]
        assert len(json.dumps([messages, turn.request.get("tools")])) / 4 < 7000
        calls = [each["id"] for message in messages for each in message.get("tool_calls") or ()]
        assert calls == [each["tool_call_id"] for each in messages if each["role"] == "tool"]
    last, summaries = scripts.asked("planner")[-1], scripts.asked("compressor")
    assert "Keep the brief in mind." in last.seen and f"Summary {len(summaries)}." in last.seen
    assert "Summary 1." in summaries[1].seen
    assert "content: The text of turn 0." in swarm.transcript("root").as_text()


def test_a_providers_context_error_leads_to_compression(swarm, scripts):
    swarm.create(run=SOLO)
    too_long = Answer(status=400, text="This model's maximum context length is 8192 tokens.")
    scripts["planner"] = [
        lambda turn: FINISH if "Wrote a." in turn.seen else write("a", "a"),
        too_long,
    ]
    scripts["compressor"] = [Answer(text="Wrote a.")]

    assert swarm.run().phase == "verified"
    assert swarm.landed("a") == "a"


def test_with_no_summary_from_the_compressor_each_turn_is_kept_in_short(swarm, scripts):
    swarm.create(window=16_000, run=SOLO)
    turns = iter(range(100))

    def work(turn):
        if "Your work so far" in turn.seen:
            return FINISH
        return call("run", command=f"echo step-{next(turns)}; seq 2000")

    scripts["planner"] = work
    scripts["compressor"] = [Answer(text="")]

    assert lacks_only_work(swarm.run())
    last = scripts.asked("planner")[-1].seen
    assert all(f"step-{n}" in last for n in range(next(turns)))
