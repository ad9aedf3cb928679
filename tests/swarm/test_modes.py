"""One agent alone, and equals without a planner."""

from tests.support.scripts import FINISH, call, when_told, write

PEERS = {"mode": "peers", "workers": 2}
DONE = call("done", reason="Built.")


def claim(path):
    return call("claim", title=f"Write {path}", scope=[path])


def test_a_solo_agent_lands_in_steps_until_the_check_passes(swarm, scripts):
    swarm.create(verify="test -f a -a -f b", run={"mode": "solo"})
    scripts["planner"] = [
        [write("a", "a"), FINISH],
        when_told("the run is not done", [write("b", "b"), FINISH]),
    ]

    run = swarm.run()

    assert (run.phase, list(run.tasks), swarm.receipt("root").changed) == (
        "verified",
        ["root"],
        ("a", "b"),
    )
    assert {each.role for each in scripts.turns} == {"planner"}


def test_an_overlap_of_claims_is_shown_to_both_peers_and_stops_neither(swarm, scripts):
    swarm.create(verify="test -f a -a -f b", run=PEERS)
    warned = scripts.once(lambda: swarm.state.mail["peer-1"], write("a", "a"))
    scripts["worker:peer-1"] = [
        claim("a"),
        warned,
        when_told("`peer-2` has claimed", [FINISH, DONE]),
    ]
    second = scripts.once(lambda: scripts.reached("peer-1", 1), claim("a"))
    rest = when_told("overlaps the claim of peer-1", [claim("b"), write("b", "b"), FINISH])
    scripts["worker:peer-2"] = [second, rest, when_told("`done`.\n\nThe latest claims", DONE)]

    run = swarm.run()

    assert run.phase == "verified"
    assert [run.tasks[id].state for id in ("peer-1.1", "peer-2.1", "peer-2.2")] == [
        "verified",
        "killed",
        "verified",
    ]
    first, other = (
        scripts.asked("worker", id)[0].request["messages"][0] for id in ("peer-1", "peer-2")
    )
    assert first == other


def test_a_lost_peers_claim_expires_and_the_others_are_called_back(swarm, scripts):
    swarm.create(verify="test -f a", run=PEERS)
    scripts["worker:peer-1"] = [[claim("a"), write("a", "half"), call("give_up", reason="Lost.")]]
    scripts["worker:peer-2"] = [
        DONE,
        when_told("the run is not done", [claim("a"), write("a", "a"), FINISH, DONE]),
    ]

    assert swarm.run().phase == "verified"

    lost = swarm.receipt("peer-1.1")
    assert (lost.state, swarm.landed("a", lost.result)) == ("failed", "half")


def test_peers_that_get_nowhere_end_the_run(swarm):
    swarm.create(verify="false", run=PEERS)

    run = swarm.run()

    assert (run.phase, run.stop_reason) == ("failed", "no_progress")
