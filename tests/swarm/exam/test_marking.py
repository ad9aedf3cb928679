"""What the exam proves, what it fails, and what becomes of its tests."""

import pytest

from coase.config.places import Places
from coase.reports.exam import section_statuses
from coase.service.applying import apply_run
from tests.support.exams import (
    FITTED,
    OWN_CHECK,
    RIGHT,
    SETTINGS,
    SPEC,
    WRONG,
    examined,
    expects,
    sets,
    then_fixed,
)
from tests.support.model_server import Answer
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, delegate, rewrite, task, when_told, write


def states(state):
    return {each.id: each.state for each in section_statuses(state)}


def reason(state):
    return section_statuses(state)[0].reason


def test_right_work_is_proven_by_one_marking_and_keeps_its_tests(swarm):
    examined(swarm, RIGHT)
    state = swarm.run(SPEC)
    assert (state.phase, states(state)) == ("verified", {"doubling": "proven", "tone": "untested"})
    assert section_statuses(state)[1].reason == "A matter of taste."
    assert "14622" in swarm.landed("exam-1.py", state.green)
    assert [len(each.marks) for each in state.exam.checks.values()] == [1]
    assert state.cost.by_role["examiner"].calls == 2


def test_work_that_passes_only_its_own_test_is_not_verified(swarm, scripts):
    examined(swarm, WRONG)
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("failed", "failed")
    told = scripts.asked("planner")[-1].latest
    assert all(part in told for part in ("doubling", "exam-1.py", "wanted 14622"))
    assert list(state.exam.examiners) == ["exam-1"]


def test_a_fix_that_fits_only_the_shown_case_fails_again(swarm, scripts):
    examined(swarm, WRONG)
    then_fixed(scripts, FITTED, "fit")
    then_fixed(scripts, RIGHT)
    scripts["examiner:exam-3"] = sets(expects(6, 12))
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("verified", "proven")
    assert [each.caught for each in state.exam.checks.values()] == [True, True, False]
    briefing = scripts.asked("examiner", "exam-2")[0].seen
    assert "14622" in briefing and "Traceback" not in briefing


def test_a_section_that_passes_only_tests_that_were_seen_is_untested(swarm, scripts):
    examined(swarm, WRONG, exam={"rounds": 1})
    then_fixed(scripts, FITTED)
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("verified", "untested")
    assert "after its authors had seen them" in reason(state)


def test_an_author_cannot_change_a_test_that_it_was_shown(swarm, scripts):
    examined(swarm, WRONG)
    scripts["planner:root"] += [delegate(task("fix", "**", check="true")), FINISH]
    give_up = when_told("belongs to the exam", call("give_up", reason="No."))
    scripts["worker:fix"] = [rewrite("exam-1.py", "pass\n"), FINISH, give_up]
    assert swarm.run(SPEC).phase == "failed"
    assert swarm.receipt("fix").blocker == "No."


def test_an_authors_formatter_leaves_the_exam_as_it_is(swarm, scripts):
    examined(swarm, WRONG)
    then_fixed(scripts, RIGHT)
    formatter = call("run", command="find . -name '*.py' -exec sed -i '$ a # Formatted.' {} +")
    scripts["worker:fix"].insert(0, formatter)
    state = swarm.run(SPEC)
    assert state.phase == "verified"
    assert "their changes were dropped:" in scripts.asked("worker", "fix")[1].latest
    assert not any("Formatted" in swarm.landed(path) for path in state.exam.published)


def test_a_test_whose_place_was_taken_lands_once_it_is_free(swarm, scripts):
    examined(swarm, RIGHT, exam={"rounds": 1})
    scripts.plan(task("a", "**", covers=["doubling", "tone"], check="true"))
    scripts["worker:a"].insert(0, write("t", "A file, where the exam has a folder.\n"))
    checks = [{"covers": ["doubling", "tone"], "check": "sh t/exam1.sh"}]
    hand_in = call("finish", summary="Set.", checks=checks)
    scripts["examiner:exam-1"] = [write("t/exam1.sh", "test -s calc.py\n"), hand_in]
    scripts["planner:root"] += [delegate(task("free", "t", check="true")), FINISH]
    scripts["worker:free"] = [call("run", command="rm t"), FINISH]
    assert (swarm.run(SPEC).phase, swarm.landed("t/exam1.sh")) == ("verified", "test -s calc.py")


def test_an_authors_file_at_the_path_of_an_exams_is_kept_under_another_name(swarm, scripts):
    examined(swarm, RIGHT)
    scripts.plan(task("a", "**", covers=["doubling", "tone"], check="true"))
    scripts["worker:a"].insert(0, write("exam-1.py", "print('mine')\n"))
    assert states(swarm.run(SPEC))["doubling"] == "proven"
    assert ("7311" in swarm.landed("exam-1.py"), swarm.landed("own-1.py")) == (
        True,
        "print('mine')",
    )


def test_a_test_that_the_user_deletes_is_withdrawn_and_does_not_come_back(swarm, scripts):
    examined(swarm, WRONG)

    def delete(turn):
        scripts.wait(lambda: git(swarm.root, "rev-parse", "HEAD") == swarm.state.tip)
        scripts.wait(lambda: not (swarm.root / ".git/index.lock").exists())
        git(swarm.root, "rm", "-q", "exam-1.py")
        git(swarm.root, "commit", "-qm", "Drop a test that I do not want")
        scripts.wait(lambda: not swarm.landed("exam-1.py"))
        return FINISH

    scripts["planner:root"] += [delete]
    state = swarm.run(SPEC, here=True)
    assert (state.phase, swarm.landed("exam-1.py")) == ("verified", "")
    assert reason(state) == "Its check was withdrawn: The user deleted exam-1.py."


def test_a_section_with_a_skipped_test_is_not_proven(swarm, scripts):
    examined(swarm, RIGHT)
    tests = (
        "import unittest, calc\nclass Doubling(unittest.TestCase):\n"
        "    def test_small(self): assert calc.double(3) == 6\n"
        "    @unittest.skip('later')\n    def test_large(self): assert calc.double(9) == 18\n"
    )
    checks = [{"covers": ["doubling", "tone"], "check": "python3 -m unittest test_exam1"}]
    hand_in = call("finish", summary="Set.", checks=checks)
    scripts["examiner:exam-1"] = [write("test_exam1.py", tests), hand_in]
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("verified", "untested")
    assert reason(state).startswith("Some of its tests were skipped") and "large" in reason(state)


def test_a_failing_exam_in_the_suite_is_not_blamed_on_tasks(swarm, scripts):
    suite = 'for test in exam-*.py; do [ ! -e "$test" ] || python3 "$test" || exit; done'
    examined(swarm, WRONG, run={"verify": suite})
    scripts.plan(task("a", "calc.py", covers=["doubling", "tone"], check=f"{OWN_CHECK} && {suite}"))
    then_fixed(scripts, RIGHT)
    state = swarm.run(SPEC)
    assert (state.phase, len(state.tasks["a"].receipts), state.notices) == ("verified", 1, [])


def test_tests_that_pass_without_the_work_prove_nothing_about_it(swarm, scripts):
    examined(swarm, RIGHT)
    scripts["examiner:exam-1"] = sets("assert 2 * 2 == 4\n")
    state = swarm.run(SPEC)
    assert (state.phase, reason(state)) == ("verified", "Its tests pass without the work too.")


@pytest.mark.parametrize(
    ("code", "phase", "doubling"), [(RIGHT, "verified", "proven"), (WRONG, "failed", "failed")]
)
def test_a_section_that_is_set_aside_is_examined_too(swarm, scripts, code, phase, doubling):
    examined(swarm, "", {"calc.py": code})
    reasons = {"doubling": "It is built already.", "tone": "It is built already."}
    scripts["planner:root"] = [call("finish", summary="Nothing to do.", set_aside=reasons)]
    state = swarm.run(SPEC)
    assert (state.phase, states(state)) == (phase, {"doubling": doubling, "tone": "set_aside"})


def test_a_run_that_changed_nothing_is_not_verified_by_an_empty_exam(swarm, scripts):
    examined(swarm, "")
    reasons = {"doubling": "Built.", "tone": "Built."}
    scripts["planner:root"] = [call("finish", summary="Nothing to do.", set_aside=reasons)]
    scripts["examiner:exam-1"] = [call("give_up", reason="Too vague.")]
    assert swarm.run(SPEC).phase == "failed"


@pytest.mark.parametrize(
    ("settings", "notices"),
    [({"exam": {"keep": False}}, 0), ({"run": {"verify": "! ls exam-*"}}, 1)],
)
def test_tests_are_not_kept_if_unwanted_or_if_they_break_the_project(swarm, settings, notices):
    examined(swarm, RIGHT, **settings)
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("verified", "proven")
    assert (swarm.landed("exam-1.py"), len(state.notices)) == ("", notices)


@pytest.mark.parametrize(
    ("settings", "step", "words"),
    [
        ({}, call("give_up", reason="Too vague."), "Too vague."),
        ({}, Answer(status=400), "rejected the request"),
        ({"exam": {"share": 0.001}}, None, "`exam.share`"),
    ],
)
def test_an_examiner_that_fails_leaves_its_sections_untested(swarm, scripts, settings, step, words):
    examined(swarm, RIGHT, **settings)
    scripts["examiner:exam-1"] = [step]
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("verified", "untested")
    assert words in reason(state)
    assert state.cost.by_role["examiner"].usd <= state.exam.configuration.usd


def test_the_exams_tests_are_delivered_after_the_work_in_a_new_project(swarm, scripts):
    swarm.create(**SETTINGS)
    scripts.plan(task("a", "calc.py", covers=["doubling", "tone"], check=OWN_CHECK))
    scripts["worker:a"] = [write("calc.py", RIGHT), FINISH]
    scripts["examiner"] = sets(expects(5, 10))
    swarm.run(SPEC)

    apply_run(Places.around(swarm.root), None, branch="taken")

    subjects = git(swarm.root, "log", "-3", "--format=%s", "taken").splitlines()
    assert subjects == ["Add the exam's tests", "Do a", "Ignore build output and environments"]


def test_a_larger_budget_pays_for_the_examiner_that_could_not_start(swarm, scripts):
    examined(swarm, RIGHT, exam={"share": 0.001})
    scripts["planner:root"][1:] = [call("give_up", reason="Later."), FINISH]
    assert swarm.run(SPEC).exam.examiners["exam-1"].failure

    state = swarm.resume(budget={"usd": 10_000})

    assert (state.phase, states(state)["doubling"]) == ("verified", "proven")


@pytest.mark.parametrize("mode", ["solo", "peers"])
def test_the_other_modes_are_examined(swarm, scripts, mode):
    swarm.create({".gitignore": "__pycache__/\n"}, run={"mode": mode, "workers": 1}, **SETTINGS)
    scripts["examiner:exam-1"] = sets(expects(7311, 14622))
    scripts["examiner"] = sets(expects(5, 10))
    wrong, right = write("calc.py", WRONG), rewrite("calc.py", RIGHT)
    scripts["planner:root"] = [wrong, FINISH, when_told("wanted 14622", right), FINISH]
    claim, done = call("claim", title="Double", scope=["calc.py"]), call("done", reason="Built.")
    again = when_told("wanted 14622", [claim, *right, FINISH])
    scripts["worker"] = [[claim, wrong, FINISH], done, again, done]
    state = swarm.run(SPEC)
    assert (state.phase, states(state)["doubling"]) == ("verified", "proven")
    assert list(state.exam.examiners) == ["exam-1", "exam-2"]
