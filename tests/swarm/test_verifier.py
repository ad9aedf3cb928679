"""The ratchet: what passed before must still pass."""

from tests.support.scripts import FINISH, call, delegate, task, when_told, write
from tests.support.swarm import race

NOT_BOTH = "if [ -f a ] && [ -f b ]; then echo a and b clash; exit 1; fi"

# A suite in which the test NAME passes if the file NAME exists, reported test by test.
SUITE = """\
failed=0
{
  echo '<testsuite>'
  for name in $(cat tests); do
    if [ -f $name ]; then echo "<testcase name='$name'/>"
    else echo "<testcase name='$name'><failure/></testcase>"; failed=1; fi
  done
  echo '</testsuite>'
} > "$COASE_JUNIT"
exit $failed
"""


def test_of_two_changes_that_fail_together_the_later_goes_back_to_its_author(swarm, scripts):
    swarm.create(verify=NOT_BOTH)
    scripts.plan(*race(swarm, write("a", "a"), write("b", "b"), check="true"))
    fixed = [call("delete", path="b"), write("c", "c"), FINISH]
    scripts["worker:second"].append(when_told("a and b clash", fixed))

    assert swarm.run().phase == "verified"

    assert [swarm.landed(name) for name in "abc"] == ["a", "", "c"]
    undone, redone = swarm.state.tasks["second"].receipts
    assert (undone.failure_class, undone.verifier.exit_code, redone.state) == (
        "regression",
        1,
        "verified",
    )


def test_two_culprits_among_many_are_both_found(swarm, scripts):
    names = [f"t{number}" for number in range(8)]
    swarm.create(verify="! ls bad* 2>/dev/null")
    plan = delegate(*(task(name, "*", check="true") for name in names))
    scripts["planner"] = [plan, *[FINISH] * 3]  # Each failure may cut one `finish` short.
    scripts["worker"] = [
        lambda turn: [write("bad" * (turn.task in ("t2", "t5")) + turn.task, "x"), FINISH]
    ]

    run = swarm.run()

    assert [name for name in names if not run.tasks[name].on_trunk] == ["t2", "t5"]
    assert run.green == run.tip


def test_the_same_failure_twice_ends_the_task(swarm, scripts):
    swarm.create({"a": "a"}, verify=NOT_BOTH)
    scripts.plan(task("stubborn", "b", check="true"))
    scripts["worker"] = [write("b", "b"), FINISH, FINISH, FINISH]

    swarm.run()

    assert [each.state for each in swarm.state.tasks["stubborn"].receipts] == ["failed", "failed"]
    assert "coase retry stubborn" in swarm.receipt("stubborn").next_action
    assert "a and b clash" in scripts.asked("planner")[-1].seen


def test_a_verified_tasks_check_must_keep_passing_until_it_is_retired(swarm, scripts):
    swarm.create()
    old, new = task("old", "a", check="grep old a"), task("new", "a", check="grep new a")
    retire = [
        call("retire", task="old", reason="The format changed."),
        call("retry", task="new", note="Again."),
    ]
    verified = scripts.once(lambda: swarm.state_of("old") == "verified", delegate(new))
    scripts["planner"] = [delegate(old), verified, FINISH, retire, FINISH]
    scripts["worker:old"] = [[write("a", "old"), FINISH]]
    give_up = when_told(
        "broke `grep old a`", call("give_up", reason="The old check is in the way.")
    )
    scripts["worker:new"] = [[write("a", "new"), FINISH], give_up, FINISH]

    assert swarm.run().phase == "verified"
    assert swarm.landed("a") == "new"


def test_a_red_suite_is_a_ratchet_test_by_test(swarm, scripts):
    swarm.create({"suite": SUITE, "tests": "one two three", "one": ""}, verify="sh suite")
    scripts.plan(task("a", "*"), task("b", "*", after=["a"]))
    trade = [call("delete", path="one"), write("two", ""), FINISH]
    scripts["worker:a"] = [trade, when_told("stand in the way:\n  one", [write("one", ""), FINISH])]
    waiting = scripts.once(
        lambda: swarm.state.green == swarm.receipt("a").result, write("three", "")
    )
    scripts["worker:b"] = [waiting, lambda turn: swarm.state_of("a") == "landed" and FINISH]

    run = swarm.run()

    assert (run.phase, swarm.state_of("a")) == ("verified", "verified")
    assert "2 tests failed on the base" in "".join(swarm.progress_lines)


def test_excused_tests_need_not_pass_but_others_must(swarm, scripts):
    swarm.create({"suite": SUITE, "tests": "old"}, verify="sh suite")
    first = delegate(task("a", "tests", check="true"))
    scripts["planner"] = [first, FINISH, when_told("\n  new", delegate(task("b", "new"))), FINISH]
    scripts["worker:a"] = [[write("tests", "old new"), FINISH]]
    scripts["worker:b"] = [[write("new", ""), FINISH]]

    assert swarm.run(excuse_failing=True).phase == "verified"


def test_a_failure_that_never_comes_back_is_reported_and_reverts_nobody(swarm, scripts):
    # It fails the first time that it meets the file, which is too seldom to blame the change.
    flaky = "[ ! -f a ] || ! mkdir $(dirname $COASE_JUNIT)/seen"
    swarm.create(verify=flaky)
    scripts.plan(task("a", "a", check="true"))
    scripts["worker"] = [[write("a", "a"), FINISH]]

    run = swarm.run()

    assert (run.phase, len(run.tasks["a"].receipts)) == ("verified", 1)
    assert list(run.flaky) == [flaky]
    assert any("flaky" in each for each in run.notices)
