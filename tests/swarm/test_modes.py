"""Solo and peers modes."""

import pytest

from coase.records.steering import Approve, Say
from tests.support.scripts import FINISH, call, when_told, write

SOLO = {"mode": "solo"}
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


def test_a_failed_peers_claim_ends_and_the_others_are_recalled(swarm, scripts):
    swarm.create(verify="test -f a", run=PEERS)
    scripts["worker:peer-1"] = [[claim("a"), write("a", "half"), call("give_up", reason="Lost.")]]
    scripts["worker:peer-2"] = [
        DONE,
        when_told("the run is not done", [claim("a"), write("a", "a"), FINISH, DONE]),
    ]

    assert swarm.run().phase == "verified"

    lost = swarm.receipt("peer-1.1")
    assert (lost.state, swarm.landed("a", lost.result)) == ("failed", "half")


def test_peers_that_make_no_progress_end_the_run(swarm):
    swarm.create(verify="false", run=PEERS)

    run = swarm.run()

    assert (run.phase, run.stop_reason) == ("failed", "no_progress")


def test_each_step_of_a_solo_agent_is_reviewed(swarm, scripts):
    swarm.create(verify="test -f a -a -f b", run=SOLO, review={"lenses": ["output"]})
    scripts["planner"] = [[write("a", "early"), FINISH], [write("b", "late"), FINISH]]

    assert swarm.run().phase == "verified"
    assert ["+late" in each.seen for each in scripts.asked("reviewer")] == [False, True]


def test_a_solo_run_ends_only_after_the_split_that_it_asked_for(swarm, scripts):
    swarm.create({"all.py": "X = 1\n"}, run=SOLO)
    flag = call("flag_megafile", path="all.py", reason="Two jobs.")
    scripts["planner"] = [[flag, write("a", "a"), FINISH]]
    split = [write("part.py", "Y = 2\n"), FINISH]
    scripts["decomposer"] = [scripts.once(lambda: swarm.landed("a", swarm.state.green), split)]

    assert swarm.run().phase == "verified"
    assert swarm.landed("part.py") == "Y = 2"


def test_a_solo_agent_repairs_its_own_breakage(swarm, scripts):
    swarm.create(verify="test ! -f a.py -o -f b", run=SOLO)
    breaking = write("a.py", "# @breaking(pair): a needs b. Add it.\n")
    scripts["planner"] = [[breaking, FINISH], when_told("not done", [write("b", ""), FINISH])]

    run = swarm.run()

    assert (run.phase, list(run.tasks)) == ("verified", ["root"])


@pytest.mark.parametrize("verify", ["test -f a", "test -f a -a -f b"])
def test_a_solo_run_is_still_verified_after_an_approval(swarm, scripts, verify):
    swarm.create(verify=verify, run=SOLO, review={"lenses": ["output"], "rounds": 1})
    rest = when_told("the run is not done", [write("b", "b"), FINISH])
    scripts["planner"] = [[write("a", "doubtful"), FINISH], rest]
    severe = call("report", findings=[{"path": "a", "severity": "severe", "text": "No."}])
    scripts["reviewer"] = [lambda turn: "+doubtful" in turn.seen and severe]
    swarm.run()

    swarm.steer(Approve(task="root"))

    run = swarm.resume()
    assert (run.phase, run.green, swarm.landed("a")) == ("verified", run.tip, "doubtful")


@pytest.mark.parametrize("verify", ["true", "test -f a"])
def test_peers_that_have_left_come_back_for_the_users_message(swarm, scripts, verify):
    swarm.create(verify=verify, run=PEERS)
    swarm.run()
    work = [claim("a"), write("a", "a"), FINISH, DONE]
    scripts["worker:peer-1"] = lambda turn: work if "Add a." in turn.latest else DONE

    swarm.steer(Say(text="Add a.", to="team"))

    assert (swarm.resume().phase, swarm.landed("a")) == ("verified", "a")


def test_a_peer_that_keeps_breaking_the_trunk_is_not_recalled_for_ever(swarm, scripts):
    swarm.create(verify="test ! -f bad", run=PEERS | {"workers": 1})
    bad = [call("claim", title="Bad", scope=["bad"], check="true"), write("bad", ""), FINISH, DONE]
    scripts["worker"] = [bad] * 5

    swarm.run()

    assert len(scripts.turns) == 3  # Once for its regression, and once since nothing has landed.


def test_what_a_peer_wrote_under_no_claim_is_kept(swarm, scripts):
    swarm.create(run=PEERS)
    scripts["worker:peer-1"] = [[write("a", "unclaimed"), DONE]]

    swarm.run()

    [note] = swarm.receipt("peer-1").notes
    assert swarm.landed("a", note.split()[-1].rstrip(".")) == "unclaimed"
