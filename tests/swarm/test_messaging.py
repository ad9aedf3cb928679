"""The Field Guide, the board, messages, and what one agent can learn from another."""

import pytest

from coase.records.steering import Say
from tests.support.model_server import Answer
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, delegate, task, when_told, write
from tests.support.swarm import lacks_only_work

INDEX = "docs/field-guide/index.md"


def test_guide_entries_written_at_once_all_survive_though_their_tasks_fail(swarm, scripts):
    swarm.create()
    names = [f"t{number}" for number in range(6)]
    scripts["planner"] = [delegate(*(task(name, name) for name in names)), *[FINISH] * 6]

    def teach(turn):
        scripts.wait(lambda: len(scripts.asked("worker")) >= len(names))
        return call("guide", new=f"A lesson of {turn.task}.")

    scripts["worker"] = [teach]

    swarm.run()

    assert sorted(swarm.landed(INDEX).splitlines()) == [f"A lesson of {name}." for name in names]


@pytest.mark.parametrize("commit", [True, False])
def test_the_guide_keeps_to_its_budget_and_opens_the_next_run(swarm, scripts, commit):
    swarm.create(guide={"lines": 2, "commit": commit})
    third = call("guide", new="The linker wants absolute paths.")
    scripts["planner"] = [
        [call("guide", new="Trivia.\nTests need TZ=UTC."), third],
        when_told("First cut", [call("guide", old="Trivia.", new=""), third, FINISH]),
    ]
    run = swarm.run()
    assert bool(swarm.landed(INDEX)) == commit
    git(swarm.root, "merge", "-q", run.branch)
    scripts["planner"] = [FINISH]

    swarm.run()

    assert "\nTests need TZ=UTC.\nThe linker wants absolute paths.\n" in scripts.turns[-1].seen
    assert "Trivia" not in scripts.turns[-1].seen


def test_later_agents_get_the_board_the_team_channel_and_earlier_transcripts(swarm, scripts):
    swarm.create()
    scripts.plan(task("a", "a"), task("b", "b", after=["a"]))
    noise = [call("post", kind="OBSERVED", text=f"Noise {number}.") for number in range(25)]
    dead_end = call("post", kind="FAIL", text="Static linking hangs.")
    team = call("message", to="team", text="Use port 7311.")
    scripts["worker:a"] = [[dead_end, *noise, team, call("run", command="echo $((6 * 7))"), FINISH]]
    scripts["worker:b"] = [
        when_told("Use port 7311.", call("board", pattern="LINKING")),
        when_told("FAIL from a: Static linking hangs.", call("transcript", task="a")),
        when_told("42", FINISH),
    ]

    assert lacks_only_work(swarm.run())

    opening = scripts.asked("worker", "b")[0].seen
    assert "Noise 24." in opening and "linking" not in opening


def test_a_message_travels_from_child_to_planner_to_sibling(swarm, scripts):
    swarm.create()
    relay = [call("message", to="b", text="The port is 7311."), call("wait")]
    scripts["planner"] = [
        delegate(task("a", "a"), task("b", "b")),
        when_told("It is 7311.", relay),
        FINISH,
    ]
    upward = [call("message", to="root", text="It is 7311."), FINISH]
    direct = scripts.once(lambda: scripts.reached("b", 0), call("message", to="b", text="Psst."))
    scripts["worker:a"] = [direct, when_told("Tell your planner", upward)]
    listen = scripts.once(lambda: swarm.state.mail["b"], call("outline"))
    scripts["worker:b"] = [listen, when_told("The port is 7311.", FINISH)]

    assert lacks_only_work(swarm.run())


def test_the_user_speaks_to_an_agent_at_work(swarm, scripts):
    swarm.create()
    scripts.plan(task("a", "a"))
    listen = scripts.once(lambda: swarm.state.mail["a"], call("outline"))
    scripts["worker"] = [
        listen,
        when_told("[Message from the user]\nUse tabs.", [write("a", "\t."), FINISH]),
    ]
    swarm.start()
    scripts.wait(lambda: scripts.reached("a", 0))

    swarm.steer(Say(text="Use tabs.", to="a"))

    assert swarm.end().phase == "verified"


def test_a_reopened_task_is_shown_the_team_messages_that_it_has_missed(swarm, scripts):
    swarm.create()
    old, new = (call("message", to="team", text=text) for text in ("Old news.", "New news."))
    retry = [new, call("retry", task="a", note="Again."), call("wait")]
    scripts["planner"] = [[old, delegate(task("a", "a"))], retry]

    swarm.run()

    told = scripts.asked("worker")[1].latest
    assert "New news." in told and "Old news." not in told


def test_a_planner_that_only_passes_messages_on_is_not_considered_stuck(swarm, scripts):
    swarm.create()
    rounds = 9
    relay = [call("message", to="team", text="Noted."), call("wait")]
    scripts["planner"] = [delegate(task("a", "a")), *[relay] * rounds, FINISH]

    def report(turn):
        scripts.wait(lambda: len(swarm.state.mail["team"]) == turn.step)
        news = [write("a", str(turn.step)), call("message", to="root", text=f"Step {turn.step}.")]
        return news if turn.step < rounds else FINISH

    scripts["worker"] = report

    assert swarm.run().phase == "verified"


def test_a_forked_task_sees_its_planners_history(swarm, scripts):
    swarm.create({"clue": "The port is 7311.\n"})
    plan = delegate(task("forked", "a", fork=True), task("fresh", "b"))
    scripts["planner"] = [call("read", path="clue"), plan, FINISH]

    swarm.run()

    assert ["7311" in scripts.asked("worker", id)[0].seen for id in ("forked", "fresh")] == [
        True,
        False,
    ]


def test_a_friend_chosen_by_kind_gets_the_whole_context_and_an_explorer_none(swarm, scripts):
    swarm.create({"clue": "The port is 7311.\n"}, models={"friends": {"Design": "openai/arbiter"}})
    scripts["planner"] = [
        [
            call("read", path="clue"),
            call("ask", question="Why?"),
            call("ask", question="How?", kind="design"),
        ],
        when_told("Like so.", call("explore", question="Which port?")),
        when_told("See clue:1.", FINISH),
    ]
    scripts["friend"] = [when_told("7311", Answer(text="Because."))]
    scripts["arbiter"] = [when_told("Because.", Answer(text="Like so."))]
    scripts["worker"] = [
        call("search", pattern="port is"),
        when_told("clue:1", Answer(text="See clue:1.")),
    ]

    run = swarm.run()

    assert lacks_only_work(run)
    assert "`kind` of `ask`: `design`" in scripts.asked("planner")[0].seen
    explorer = scripts.asked("worker")[0]
    assert "`ask`" not in explorer.seen
    assert "7311" not in explorer.seen and explorer.tools == {"read", "search", "outline"}
    assert set(run.cost.by_role) == {"planner", "friend", "explorer"}


def test_the_explorers_of_one_reply_read_side_by_side(swarm, scripts):
    swarm.create()
    questions = [call("explore", question=f"What is {name}?") for name in "ab"]
    scripts["planner"] = [questions, when_told("It is a.\nIt is b.", FINISH)]

    def explore(turn):
        scripts.wait(lambda: len(scripts.asked("worker")) == 2)
        return Answer(text=f"It is {turn.seen[-2]}.")

    scripts["worker"] = [explore]

    assert lacks_only_work(swarm.run())
    assert len(scripts.asked("worker")) == 2
