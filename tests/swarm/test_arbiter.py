"""Merge conflicts, the arbiter, and the user's review of its merges."""

import pytest

from coase.config.places import Places
from coase.records.errors import CoaseError
from coase.records.steering import AcceptMerge, RejectMerge
from coase.reports.exam import section_statuses
from coase.service.applying import apply_run, commit_to_push
from coase.service.runs import get_status
from tests.support.scripts import FINISH, call, rewrite, task, when_told, write
from tests.support.swarm import race

MERGED = "LIMIT = max(2, 3)"
SUMMARY = call("finish", summary="The larger serves both.")


def collide(swarm, *more, **settings):
    swarm.create({"limits.py": "LIMIT = 1\n"}, **settings)
    sides = race(swarm, write("limits.py", "LIMIT = 2\n"), write("limits.py", "LIMIT = 3\n"))
    swarm.scripts.plan(*sides, *more)
    swarm.scripts["arbiter"] = [write("limits.py", MERGED + "\n"), SUMMARY]


def test_additions_to_one_place_merge_without_an_arbiter(swarm, scripts):
    base = "import os\n"
    swarm.create({"m.py": base})
    scripts.plan(
        *race(swarm, write("m.py", base + "import re\n"), write("m.py", base + "import sys\n"))
    )

    run = swarm.run()

    assert sorted(swarm.landed("m.py").splitlines()) == ["import os", "import re", "import sys"]
    assert [each.merge for each in run.landings.values()] == ["none", "syntax"]
    assert not scripts.asked("arbiter")


def test_the_arbiter_sees_both_sides_and_its_merge_waits_for_the_user(swarm, scripts):
    collide(swarm)

    run = swarm.run()

    assert (run.phase, swarm.landed("limits.py")) == ("verified", MERGED)
    shown = scripts.asked("arbiter")[0].seen
    assert all(f"brief of {name}" in shown for name in ("first", "second"))
    assert all(line in shown for line in ("-LIMIT = 1", "+LIMIT = 2", "+LIMIT = 3"))
    [merge] = run.merges.values()
    assert (merge.tasks, merge.state, merge.lines) == (("first", "second"), "pending", ((1, 1),))
    assert swarm.landed("limits.py", merge.theirs) == "LIMIT = 3"
    swarm.steer(AcceptMerge(merge=merge.id))
    assert (run.phase, run.merges[merge.id].state) == ("verified", "accepted")


def test_a_merge_must_pass_the_checks_of_both_tasks(swarm, scripts):
    swarm.create({"words": "none\n"})
    first, second = race(swarm, write("words", "one\n"), write("words", "two\n"))
    scripts.plan(first | {"check": "grep one words"}, second | {"check": "grep two words"})
    scripts["arbiter"] = [
        FINISH,
        when_told("`grep two words` fails", [write("words", "two\n"), FINISH]),
        when_told("`grep one words` fails", [write("words", "one two\n"), FINISH]),
    ]

    assert swarm.run().phase == "verified"
    assert swarm.landed("words") == "one two"


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        (call("delete", path="old"), write("old", "edited\n"), "(deleted)"),
        (write("new", "mine\n"), write("new", "yours\n"), "+yours"),
        (
            call("run", command=r"printf '\0a' > old"),
            call("run", command=r"printf '\0b' > old"),
            "a binary file",
        ),
    ],
    ids=["edit against delete", "add against add", "binary"],
)
def test_the_arbiter_can_take_the_incoming_side_in_any_kind_of_conflict(
    swarm, scripts, first, second, shown
):
    swarm.create({"old": "old\n"})
    scripts.plan(*race(swarm, first, second))

    def take_theirs(turn):
        assert shown in turn.seen
        path = turn.seen.split("\n## ")[-1].partition(":")[0]
        command = turn.seen.split("The command `")[1].partition("PATH`")[0]
        return [call("run", command=f"{command}{path} > {path}"), FINISH]

    scripts["arbiter"] = [take_theirs]

    [merge] = swarm.run().merges.values()
    assert swarm.landed(merge.path) == swarm.landed(merge.path, merge.theirs) != ""


def test_a_merge_that_goes_stale_holds_its_files_while_others_land(swarm, scripts):
    def arbiter_at(step):
        return lambda: any(each.step >= step for each in scripts.asked("arbiter"))

    collide(
        swarm, *(task(name, "**", after=["first"]) for name in ("overtaker", "late", "bystander"))
    )
    scripts["worker:overtaker"] = [
        write("limits.py", "LIMIT = 4\n"),
        scripts.once(arbiter_at(1), FINISH),
    ]
    scripts["worker:late"] = [
        call("edit", path="limits.py", old="LIMIT", new="X = 0\n\n\nLIMIT"),
        scripts.once(arbiter_at(2), FINISH),
    ]
    scripts["worker:bystander"] = [write("other", ""), scripts.once(arbiter_at(2), FINISH)]

    def others_met_the_hold():
        return swarm.state_of("late") == "blocked" and swarm.state.work_of("bystander")

    again = scripts.once(others_met_the_hold, [write("limits.py", "LIMIT = 5\n"), FINISH])
    scripts["arbiter:second"] = [
        write("limits.py", MERGED + "\n"),
        scripts.once(lambda: swarm.state.work_of("overtaker"), FINISH),
        when_told("+LIMIT = 4", again),
    ]

    run = swarm.run()

    assert (run.phase, swarm.landed("limits.py"), run.holds) == (
        "verified",
        "X = 0\n\n\nLIMIT = 5",
        {},
    )
    assert run.merges["1"].tasks == ("first", "overtaker", "second")


def test_a_task_whose_merge_has_landed_ends_without_waiting_for_a_slot(swarm, scripts):
    others = (task(name, name, after=["first"]) for name in "ab")
    collide(swarm, *others, run={"workers": 2})
    scripts["arbiter"][1] = scripts.once(
        lambda: scripts.reached("a", 0) and scripts.reached("b", 0), SUMMARY
    )
    scripts["worker"] = [scripts.once(lambda: swarm.state.tasks["second"].on_trunk, FINISH)]

    assert swarm.run().phase == "verified"


def test_a_failed_arbitration_loses_neither_side(swarm, scripts):
    collide(swarm)
    scripts["arbiter"] = [call("give_up", reason="A limit is one number.")]

    swarm.run()

    receipt = swarm.receipt("second")
    assert (receipt.failure_class, swarm.landed("limits.py")) == ("conflict", "LIMIT = 2")
    assert swarm.landed("limits.py", receipt.result) == "LIMIT = 3"
    assert "A limit is one number." in scripts.asked("planner")[1].latest


def test_rejecting_a_merge_keeps_later_work_and_spends_nothing_until_resumed(swarm, scripts):
    collide(swarm, task("later", "later.txt", after=["second"]))
    scripts["worker:later"] = [[write("later.txt", "kept\n"), FINISH]]
    run = swarm.run()
    calls = len(scripts.turns)

    swarm.steer(RejectMerge(merge="1", reason="Two is the most."))

    assert (swarm.landed("limits.py", run.green), swarm.landed("later.txt")) == (
        "LIMIT = 2",
        "kept",
    )
    assert (run.phase, swarm.state_of("second"), len(scripts.turns)) == ("stopped", "queued", calls)
    assert not run.rejected_in_green
    blind = when_told("Two is the most.", write("limits.py", "OTHER = 3\n"))
    redone = when_told("Read it first", [*rewrite("limits.py", "LIMIT = 2\nOTHER = 3\n"), FINISH])
    scripts["worker:second"] += [blind, redone]
    scripts["planner:root"].append(FINISH)
    assert swarm.resume().phase == "verified"
    assert swarm.landed("limits.py") == "LIMIT = 2\nOTHER = 3"


def test_the_exam_proves_nothing_once_a_merge_that_it_marked_is_rejected(swarm, scripts):
    collide(swarm, review={"lenses": ["exam"]})
    checks = [{"covers": ["limit"], "check": "grep -q max limits.py"}]
    scripts["examiner"] = [call("finish", summary="Set.", checks=checks)]
    run = swarm.run("# Limit\n\nIt is the larger one.\n")
    assert [each.state for each in section_statuses(run)] == ["proven"]

    swarm.steer(RejectMerge(merge="1"))

    assert [each.state for each in section_statuses(run)] == ["untested"]


def test_rejecting_a_merge_reopens_a_dependent_that_then_fails(swarm, scripts):
    collide(swarm, task("caller", "use", after=["second"], check="grep max limits.py"))
    scripts["worker:caller"] = [[write("use", ""), FINISH]]
    swarm.run()

    swarm.steer(RejectMerge(merge="1"))

    assert swarm.state_of("caller") == "queued"
    assert "no longer passes" in swarm.state.tasks["caller"].reopenings[0].note


def test_a_rejected_merge_under_later_edits_is_undone_by_a_task(swarm, scripts):
    collide(swarm, task("later", "limits.py", after=["second"]))
    scripts["worker:later"] = [[write("limits.py", f"{MERGED}  # bytes\n"), FINISH]]
    swarm.run()

    assert "a task will take" in swarm.steer(RejectMerge(merge="1"))

    places = Places.around(swarm.root)
    assert not get_status(places, None).can_deliver
    for deliver in (lambda: apply_run(places, None), lambda: commit_to_push(places, None, None)):
        with pytest.raises(CoaseError, match="You rejected the merge of second"):
            deliver()
    scripts["worker"] = [
        when_told("+LIMIT = 2", [write("limits.py", "LIMIT = 2  # bytes\n"), FINISH])
    ]
    swarm.resume()
    assert swarm.landed("limits.py", swarm.state.green) == "LIMIT = 2  # bytes"
    assert get_status(places, None).can_deliver


def test_a_rejected_merge_that_no_task_could_undo_is_reported(swarm, scripts):
    collide(swarm, task("later", "limits.py", after=["second"]))
    scripts["worker:later"] = [[write("limits.py", f"{MERGED}  # bytes\n"), FINISH]]
    swarm.run()
    swarm.steer(RejectMerge(merge="1"))

    run = swarm.resume()

    assert any("`second` is still on the trunk" in each for each in run.notices)


def test_a_test_that_the_arbiter_weakens_is_noted_on_the_receipt(swarm, scripts):
    swarm.create({"limits.py": "LIMIT = 1\n", "test_limits.py": "def test_a():\n    assert 1\n"})
    sides = race(swarm, write("limits.py", "LIMIT = 2\n"), write("limits.py", "LIMIT = 3\n"))
    scripts.plan(*sides)
    scripts["arbiter"] = [[call("delete", path="test_limits.py"), SUMMARY]]

    assert swarm.run().phase == "verified"
    assert swarm.receipt("second").notes == ("test_limits.py: the test file was deleted.",)


@pytest.mark.parametrize(
    ("action", "result"),
    [(AcceptMerge(merge="1"), MERGED), (RejectMerge(merge="1", reason="No."), "LIMIT = 2")],
)
def test_under_review_before_a_merge_lands_only_if_the_user_accepts(swarm, scripts, action, result):
    collide(swarm, merge={"review": "before"})
    swarm.start()
    scripts.wait(lambda: swarm.state.merges)
    assert (swarm.landed("limits.py"), swarm.state_of("second")) == ("LIMIT = 2", "blocked")
    swarm.stop()

    swarm.steer(action)
    swarm.resume()

    assert swarm.landed("limits.py") == result
    assert len(scripts.asked("arbiter")) == 2
    assert not any("<<<<<<<" in each.seen for each in scripts.turns)


def test_under_review_off_nothing_waits_for_the_user(swarm):
    collide(swarm, merge={"review": "off"})

    assert [each.state for each in swarm.run().merges.values()] == ["accepted"]
