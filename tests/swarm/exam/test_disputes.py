"""A planner contests a test, and a fresh examiner rules."""

from coase.reports.caveats import caveats_of
from coase.reports.exam import section_statuses
from tests.support.exams import RIGHT, SPEC, WRONG, examined, expects, sets
from tests.support.scripts import FINISH, call, when_told, write

DISPUTE = call("dispute", check="exam-1.1", reason="Twice 3 is 6.")


def disputed(swarm, *ruling):
    """Right work fails a wrong test, and the second examiner makes these calls."""
    examined(swarm, RIGHT)
    swarm.scripts["examiner:exam-1"] = sets(expects(3, 7))
    swarm.scripts["examiner:exam-2"] = [list(ruling)]
    swarm.scripts["planner:root"] += [DISPUTE, FINISH]
    state = swarm.run(SPEC)
    assert state.phase == "verified"
    assert "overruled_test" in [each.kind for each in caveats_of(state)]
    return state


def test_a_corrected_test_that_the_work_passed_all_along_proves_it(swarm):
    ruling = call("rule", stands=False, reason='"twice n"')
    state = disputed(swarm, write("exam-1.py", expects(3, 6)), ruling)
    assert (section_statuses(state)[0].state, list(state.exam.examiners)) == ("proven", ["exam-1"])
    assert swarm.landed("exam-1.py") == expects(3, 6).strip()


def test_a_withdrawn_check_leaves_the_trunk_and_is_set_afresh(swarm):
    state = disputed(swarm, call("rule", stands=False, reason='"twice n"'))
    assert (section_statuses(state)[0].state, swarm.landed("exam-1.py")) == ("proven", "")
    assert list(state.exam.examiners) == ["exam-1", "exam-3"]


def test_a_spec_with_two_readings_becomes_a_question_for_the_user(swarm):
    state = disputed(swarm, call("rule", stands=False, reason="Unclear.", question="Twice what?"))
    assert [(each.text, each.section) for each in state.questions.values()] == [
        ("Twice what?", "doubling")
    ]
    assert (section_statuses(state)[0].state, list(state.exam.examiners)) == (
        "untested",
        ["exam-1"],
    )


def test_a_test_that_stands_cannot_be_disputed_again(swarm, scripts):
    examined(swarm, WRONG)
    scripts["examiner:exam-2"] = [call("rule", stands=True, reason='"twice n"')]
    give_up = when_told("has been ruled on", call("give_up", reason="No."))
    scripts["planner:root"] += [DISPUTE, when_told("stands", DISPUTE), give_up]
    state = swarm.run(SPEC)
    assert (state.detail, section_statuses(state)[0].state) == ("No.", "failed")


def test_a_test_that_is_corrected_until_it_tests_nothing_proves_nothing(swarm):
    state = disputed(swarm, write("exam-1.py", "pass\n"), call("rule", stands=False, reason="No."))
    assert section_statuses(state)[0].reason == "Its tests pass without the work too."
