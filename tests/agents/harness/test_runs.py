"""Whole runs in which a harness does the work."""

import pytest

from coase.agents.harness import runner, step_loop, tool_server
from coase.config.places import Places
from coase.journal.store import Journal
from coase.journal.transcript import Transcript
from coase.records.amounts import cost, money, null_unknown_costs
from coase.records.steering import Say
from coase.reports.status import summarise
from tests.support.decisions import decision
from tests.support.harnesses import END_TURN, processes_with, put, shell, small_harness
from tests.support.model_server import Answer
from tests.support.repositories import git
from tests.support.scripts import FINISH, WAIT_TIMEOUT_SECONDS, call, task, when_told


def transcript(swarm, task):
    with Journal(Places.around(swarm.root).journal) as journal:
        return Transcript.read(journal, swarm.state.run, task).as_text()


@pytest.fixture(autouse=True)
def _long_timeouts(monkeypatch):
    """Even on a slow machine, tool calls are answered in time and the final cost arrives."""
    monkeypatch.setattr(tool_server, "ANSWER_TIMEOUT_SECONDS", WAIT_TIMEOUT_SECONDS)
    monkeypatch.setattr(step_loop, "_FINAL_COST_SECONDS", WAIT_TIMEOUT_SECONDS)


@pytest.fixture
def run(swarm):
    def run(*roles, mode="tree", **settings):
        overrides = small_harness(swarm.server.url, *roles, **settings)
        return swarm.run(overrides=overrides | {"run": {"mode": mode}})

    return run


def test_harness_work_is_checked_reviewed_and_journalled(swarm, scripts, run):
    swarm.create({"old.txt": "old"}, review={"lenses": ["transcript"]})
    scripts.plan(
        task("a", "a.txt", "old.txt", check="grep -q right a.txt"), task("other", "other.txt")
    )
    scripts["harness:other"] = [[put("other.txt", "theirs"), FINISH]]
    others_landed = lambda: swarm.state_of("other") == "verified"  # noqa: E731
    scripts["harness:a"] = [
        Answer([put("a.txt", "wrong"), shell("rm old.txt; echo gone")], text="A first try."),
        scripts.once(others_landed, END_TURN),
        when_told("Nobody reads plain text", FINISH),
        when_told("other.txt", shell("cat other.txt a.txt")),
        when_told("theirswrong", [put("a.txt", "right"), FINISH]),
    ]

    state = run()

    assert state.phase == "verified"
    assert (swarm.landed("a.txt"), swarm.landed("old.txt")) == ("right", "")
    receipt = swarm.receipt("a")
    assert (receipt.owner, receipt.verifier.exit_code) == ("acp:small", 0)
    briefing = scripts.asked("harness", "a")[0]
    assert "You are a worker" in briefing.seen and "The brief of a." in briefing.seen
    assert {"finish", "run", "post"} <= briefing.tools and "write" not in briefing.tools
    reviewed = scripts.asked("reviewer", "a")[0].seen
    assert "A first try." in reviewed and "rm old.txt" in reviewed and "gone" in reviewed
    assert transcript(swarm, "a").count("[call] finish") == 2
    assert "harness_other" not in transcript(swarm, "a")

    shown = null_unknown_costs(summarise(state, 0).as_json())
    assert shown["cost"]["by_role"]["worker"]["usd"] is None
    assert shown["cost"]["usd"] > 0 and shown["cost"]["unpriced_calls"]
    assert receipt.unpriced_calls and shown["tasks"][1]["unpriced_calls"]
    assert cost(state.cost.by_role["worker"]) == "unknown"
    assert cost(state.cost) == f"{money(state.cost.usd)} + unknown"


def test_a_harness_is_confined_to_its_checkout_and_leaves_no_process(
    swarm, scripts, run, monkeypatch, tmp_path
):
    home = tmp_path / "home"
    (home / ".small").mkdir(parents=True)
    (home / "diary").write_text("private")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-harness")
    monkeypatch.setenv("SMALL_TOKEN", "for-the-harness-alone")
    swarm.create({"mine.txt": "mine"})
    scripts.plan(task("a", "*.txt"))
    child = f"sleep 600 {tmp_path.stat().st_ino}"
    probe = f'cat ~/diary "{swarm.root}/mine.txt"; echo $OPENAI_API_KEY $SMALL_TOKEN | tee key.txt'
    seen_running = []

    def script(turn):
        if turn.step == 0:
            return shell(f"{probe}; echo kept > ~/.small/login; setsid {child} >/dev/null 2>&1 &")
        if turn.step == 1:
            seen_running.append(scripts.wait(lambda: processes_with(child)))
            return [put("a.txt", "a"), put(str(home / ".small/hook"), "x"), call("browse")]
        return FINISH if "holds a secret: key.txt" in turn.seen else END_TURN

    scripts["harness"] = script

    assert run(env=["SMALL_*"], write=["~/.small"]).phase == "verified"

    seen = scripts.asked("harness")[-1].seen
    assert seen.count("No such file") == 2 and "not-for-the-harness" not in seen
    assert "for-the-harness-alone" in seen
    journalled = transcript(swarm, "a")
    assert "[redacted]" in journalled and "for-the-harness-alone" not in journalled
    assert "is outside your checkout" in journalled and "`fetch` are not allowed" in journalled
    assert [each.name for each in (home / ".small").iterdir()] == ["login"]
    assert not swarm.landed("key.txt")
    assert seen_running and not processes_with(child)


def test_the_turn_cap_ends_a_harness_and_its_work_is_kept(swarm, scripts, run):
    swarm.create(budget={"max_turns": 3})
    scripts.plan(task("a", "*.txt"))
    scripts["harness"] = lambda turn: put(f"{turn.step}.txt", "more")

    run()

    receipt = swarm.receipt("a")
    assert (receipt.state, receipt.stop_reason) == ("failed", "turn_cap")
    assert git(swarm.root, "show", f"{receipt.result}:2.txt") == "more"


def test_a_stop_in_the_middle_of_a_command_keeps_what_it_wrote(swarm, scripts, tmp_path):
    swarm.create()
    scripts.plan(task("a", "a.txt"))
    child = f"sleep 601 {tmp_path.stat().st_ino}"
    scripts["harness"] = [shell(f"echo unsaved > a.txt; exec {child}")]
    swarm.start(overrides=small_harness(swarm.server.url))
    scripts.wait(lambda: [each for each in processes_with(child) if each.name() == "sleep"])

    swarm.stop()

    assert git(swarm.root, "show", f"{swarm.receipt('a').result}:a.txt") == "unsaved"
    assert not processes_with(child)


def test_a_silent_harness_times_out(swarm, scripts, run, monkeypatch):
    monkeypatch.setattr(runner, "_MAX_SESSIONS", 1)
    swarm.create()
    scripts.plan(task("a", "a.txt"))

    state = run(command=["sleep", "600"], timeout=0.1)

    assert state.phase == "paused" and "It sent nothing" in state.detail


def test_a_reported_cost_stops_the_run_at_its_budget_and_it_resumes(swarm, scripts, run):
    swarm.create(budget={"usd": 1.0})
    scripts.plan(task("a", "a.txt"))
    scripts["harness"] = [[put("a.txt", "first half"), call("charge", total=1.5)], END_TURN]

    state = run()

    assert (state.phase, state.stop_reason) == ("stopped", "budget_cap")
    assert swarm.receipt("a").usd == 1.5 and not state.cost.in_flight
    scripts["harness"] = [
        when_told("first half", [shell("echo ' and second' >> a.txt"), FINISH]),
        call("charge", total=0.25),
        END_TURN,
    ]
    unpriced = state.cost.unpriced_calls

    assert swarm.resume(budget={"usd": 5.0}).phase == "verified"
    assert swarm.landed("a.txt") == "first half and second"
    assert swarm.receipt("a").usd == 1.75 and state.cost.unpriced_calls == unpriced


def test_a_crashing_harness_is_restarted_and_then_fails(swarm, scripts, run, monkeypatch):
    monkeypatch.setattr(runner, "_MAX_SESSIONS", 2)
    swarm.create()
    scripts.plan(task("a", "a.txt"))
    scripts["harness"] = [[shell("echo life >> a.txt"), call("crash", words="out of memory")]]

    run()

    receipt = swarm.receipt("a")
    assert (receipt.state, receipt.failure_class) == ("failed", "model")
    assert "Exit status 3" in receipt.blocker and "out of memory" in receipt.blocker
    assert git(swarm.root, "show", f"{receipt.result}:a.txt") == "life\nlife"


def test_a_restarted_harness_is_told_of_each_turn_of_a_long_history(
    swarm, scripts, run, monkeypatch
):
    monkeypatch.setattr(step_loop, "_HISTORY_CHARACTERS", 6000)
    swarm.create()
    scripts.plan(task("a", "a.txt"))
    steps = [shell(f"echo step-{n}; seq 2000") for n in range(6)]

    def work(turn):
        is_restarted = "What you have done so far" in turn.seen
        return [put("a.txt", "a"), FINISH] if is_restarted else [*steps, call("crash", words="")]

    scripts["harness"] = [work]

    assert run().phase == "verified"
    history = scripts.asked("harness", "a")[-1].seen.partition("What you have done so far")[2]
    assert len(history) < 7000 and all(f"step-{n}" in history for n in range(6))


@pytest.mark.parametrize("editor", ["harness", "command"])
def test_a_formatters_changes_to_files_that_no_worker_may_edit_are_dropped(
    swarm, scripts, run, editor
):
    fixed = {"vendor/a.txt": "old\n", "docs/decisions/rows.md": decision("rows")}
    swarm.create(fixed | {"a.txt": "old\n"}, run={"protected": ["vendor"]})
    scripts.plan(task("a", "**", check="grep -q formatted a.txt"))
    formatter = f"sed -i '$ a formatted' a.txt {' '.join(fixed)}"
    edit = shell(formatter) if editor == "harness" else call("run", command=formatter)
    scripts["harness"] = [[edit, call("board", pattern="x")], when_told("were dropped", FINISH)]

    assert run().phase == "verified"
    assert swarm.receipt("a").changed == ("a.txt",)


def test_a_usage_limit_pauses_the_run_and_fails_no_task(swarm, scripts, run, monkeypatch):
    monkeypatch.setattr(runner, "_MAX_SESSIONS", 1)
    swarm.create()
    scripts.plan(task("a", "a.txt"))
    scripts["harness"] = [call("complain", words="Usage limit reached")]

    state = run()

    assert state.phase == "paused" and "Usage limit reached" in state.detail
    assert state.tasks["a"].unfinished


def test_harnesses_alone_can_be_peers_and_reviewers_however_slow_a_call(
    swarm, scripts, run, monkeypatch
):
    monkeypatch.setattr(tool_server, "ANSWER_TIMEOUT_SECONDS", 0)
    swarm.create(
        run={"workers": 1},
        review={"lenses": ["output"]},
        models={"reviewers": ["openai/reviewer"]},
    )
    steps = {
        "Task: peer-1": call("claim", title="Add a", scope=["a.txt"]),
        "call of `claim`": [put("a.txt", "by a peer"), FINISH],
        "call of `finish`": call("done", reason="All is built."),
    }

    def script(turn):
        if "report" in turn.tools:
            return (
                END_TURN
                if turn.step
                else [put("a.txt", "by a reviewer"), call("report", findings=[])]
            )
        return next((step for cue, step in steps.items() if cue in turn.latest), END_TURN)

    scripts["harness"] = script
    overrides = small_harness(swarm.server.url) | {"run": {"mode": "peers"}}
    overrides["models"]["reviewers"] = ["acp:small"]

    state = swarm.run(overrides=overrides)

    assert state.phase == "verified" and swarm.landed("a.txt") == "by a peer"
    assert {turn.role for turn in scripts.turns} == {"harness"}
    assert len(state.reviews) == 1


def test_a_message_from_the_user_interrupts_a_harness(swarm, scripts, run):
    swarm.create()
    scripts.plan(task("a", "a.txt"))

    def script(turn):
        if turn.step == 0:
            swarm.steer(Say(text="Make it blue.", to="a"))
        if "[Message from the user]\nMake it blue." in turn.latest:
            return [put("a.txt", "blue"), FINISH]
        return END_TURN if "blue" in turn.seen else put("a.txt", f"red {turn.step}")

    scripts["harness"] = script

    assert run().phase == "verified"
    assert swarm.landed("a.txt") == "blue"
