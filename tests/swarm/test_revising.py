"""Revisions: a run is reopened with requests, and ends with a verdict and an answer to each."""

import pytest

from coase.config.places import Places
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from coase.records.revisions import Request
from coase.reports.builds import BuildHistory
from coase.service.applying import apply_run
from coase.service.reporting import get_report
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, delegate, rewrite, task, when_told, write

SECOND = Request(id="c1", text="Say second.", author="ann", path="a.txt", line=1, quote="first")
DONE = call("done", reason="Nothing is left.")


def built(swarm, scripts, **settings):
    swarm.create({"mine.txt": "mine\n"}, **settings)
    scripts.plan(task("a", "a.txt"))
    scripts["worker:a"] = [write("a.txt", "first\n"), FINISH]
    assert swarm.run().phase == "verified"


def then_rewritten(scripts, text, *replies):
    scripts["planner:root"] += [delegate(task("again", "a.txt")), [*replies, FINISH]]
    scripts["worker:again"] = [rewrite("a.txt", text), FINISH]


def commit(swarm, path, text):
    (swarm.root / path).write_text(text)
    git(swarm.root, "add", path)
    git(swarm.root, "commit", "-qm", "Mine")
    return git(swarm.root, "rev-parse", "HEAD")


def answers(state):
    return {id: (each.answer, each.changed) for id, each in state.requests.items()}


def test_every_agent_is_told_of_a_request_and_each_request_is_answered_once(swarm, scripts):
    built(swarm, scripts, review={"lenses": ["output"]})
    then_rewritten(scripts, "second\n", call("reply", request=2, text="It is shorter."))
    reply = call("reply", request=1, text="Done.")
    scripts["planner:root"] += [when_told("have had no reply: 1.", [reply, FINISH])]

    state = swarm.revise(SECOND, "Why a text file?", SECOND)

    assert (state.phase, swarm.landed("a.txt")) == ("verified", "second")
    assert answers(state) == {"c1": ("Done.", True), "Why a text file?": ("It is shorter.", True)}
    assert "from ann, at a.txt:1" in scripts.asked("planner")[2].latest
    reviews = [turn for turn in scripts.turns if "report" in turn.tools and turn.task == "again"]
    assert reviews and all("Say second." in t.seen for t in (*reviews, scripts.asked("worker")[-1]))
    assert "Say second." in swarm.receipt("again").corrections
    calls = len(scripts.turns)
    assert swarm.revise(SECOND).phase == "verified" and len(scripts.turns) == calls


def test_the_review_of_a_revised_codebase_is_told_the_findings_that_are_known(swarm, scripts):
    finding = {"path": "a.txt", "severity": "minor", "text": "A poor name."}
    scripts["reviewer"] = [call("report", findings=[finding])]
    built(swarm, scripts, review={"lenses": ["codebase"]})
    then_rewritten(scripts, "second\n", call("reply", request=1, text="Done."))

    assert swarm.revise(SECOND).phase == "verified"

    assert ["A poor name." in each.seen for each in scripts.asked("reviewer")] == [False, True]


def test_a_request_cannot_be_passed_over_in_silence(swarm, scripts):
    built(swarm, scripts)
    reply = call("reply", request=1, text="It already does.")
    scripts["planner:root"] += [
        FINISH,
        when_told("have had no reply: 1", call("reply", request=7, text="Yes.")),
        when_told("Those that are: 1.", [reply, FINISH]),
    ]

    assert answers(swarm.revise(SECOND)) == {"c1": ("It already does.", False)}


def test_a_request_has_no_answer_until_the_run_is_verified_again(swarm, scripts):
    built(swarm, scripts)
    scripts["planner:root"] += [call("reply", request=1, text="I will.")]

    state = swarm.revise(SECOND)

    assert (state.phase, answers(state)) == ("failed", {"c1": (None, False)})


def test_a_solo_agent_revises_its_own_work(swarm, scripts):
    swarm.create({}, run={"mode": "solo"})
    scripts["planner:root"] = [write("a.txt", "first\n"), FINISH]
    scripts["planner:root"] += [when_told("Say second.", rewrite("a.txt", "second\n")), FINISH]
    scripts["planner:root"] += [[call("reply", request=2, text="Yes."), FINISH]]
    swarm.run()

    assert swarm.revise(SECOND).phase == "verified" and swarm.landed("a.txt") == "second"
    assert answers(swarm.revise("Sure?")) == {"c1": ("Done.", True), "Sure?": ("Yes.", False)}


def test_peers_are_recalled_for_a_request(swarm, scripts):
    swarm.create({}, run={"mode": "peers", "workers": 1})
    claim = call("claim", title="Write a", scope=["a.txt"])
    scripts["worker"] = [claim, write("a.txt", "first\n"), FINISH, DONE]
    scripts["worker"] += [when_told("Say second.", claim), rewrite("a.txt", "second\n")]
    scripts["worker"] += [call("finish", summary="It says second."), DONE]
    swarm.run()

    state = swarm.revise(SECOND)

    assert (state.phase, answers(state)) == ("verified", {"c1": ("It says second.", True)})


def test_a_running_run_takes_a_revision_and_its_workers_hear_of_it(swarm, scripts):
    swarm.create({})
    reply = call("reply", request=1, text="Passed on.")
    scripts["planner:root"] = [delegate(task("a", "a.txt")), when_told("Say second.", FINISH)]
    scripts["planner:root"] += [when_told("have had no reply: 1.", [reply, FINISH])]
    first = scripts.once(lambda: swarm.state.requests, write("a.txt", "first\n"))
    scripts["worker"] = [first, when_told("Say second.", write("a.txt", "second\n")), FINISH]
    swarm.start()
    scripts.wait(lambda: scripts.reached("a", 0))

    state = swarm.revise(SECOND, commits=[commit(swarm, "mine.txt", "mine\n")])

    assert (state.phase, state.resumptions) == ("verified", 0)
    assert (swarm.landed("a.txt"), swarm.landed("mine.txt")) == ("second", "mine")
    report = get_report(Places.around(swarm.root), None)
    assert {each.path for each in report.files} - {".gitignore"} == {"a.txt"}


def test_the_runs_lines_that_a_commit_displaces_are_redone(swarm, scripts):
    built(swarm, scripts)
    then_rewritten(scripts, "theirs\nfirst\n")

    state = swarm.revise(commits=[theirs := commit(swarm, "a.txt", "theirs\n")])

    assert "-theirs\n+first" in scripts.asked("planner")[2].latest
    assert answers(state) == {f"merge:{theirs}": ("Done.", True)}
    apply_run(Places.around(swarm.root), None)
    assert (swarm.root / "a.txt").read_text() == "theirs\nfirst\n"


def test_a_commit_that_breaks_the_check_keeps_the_run_from_being_verified(swarm, scripts):
    built(swarm, scripts, verify="test ! -e broken")
    scripts["planner:root"] += [FINISH]

    state = swarm.revise(commits=[commit(swarm, "broken", "")])

    assert state.phase == "failed" and state.green != state.tip


def test_an_applied_run_stays_built_when_its_revision_fails(swarm, scripts):
    built(swarm, scripts)
    apply_run(Places.around(swarm.root), None)

    state = swarm.revise(SECOND)

    history = BuildHistory.of(Repository(swarm.root), [state])
    assert (state.phase, history.outstanding(state.start.documents).sections) == ("failed", ())


def test_a_revision_does_not_approve_a_plan(swarm, scripts):
    swarm.create({})
    scripts.plan(task("a", "a.txt"))
    swarm.run(plan_only=True)

    with pytest.raises(CoaseError, match="no work to revise yet"):
        swarm.revise(SECOND)
    assert swarm.state.phase == "planned"
