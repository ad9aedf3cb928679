"""Review lenses, and how authors fix or rebut their findings."""

import re

import pytest

from coase.records.errors import CoaseError
from coase.records.steering import Approve, Say
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, delegate, task, when_told, write

TEST = "def test_a():\n    assert a() == 1\n\n\ndef test_b():\n    assert b() == 2\n"


def report(severity, text="This divides by zero."):
    return call(
        "report", findings=[{"path": "a.py", "line": 1, "severity": severity, "text": text}]
    )


def test_lenses_look_side_by_side_at_different_things_on_different_models(swarm, scripts):
    swarm.create(review={"lenses": ["transcript", "output"]})
    scripts.plan(task("a", "a.py"))
    first_try = [
        call("run", command="echo only-in-the-history"),
        write("a.py", "X = 1 / 0\n"),
        FINISH,
    ]
    scripts["worker"] = [
        first_try,
        when_told("divides by zero", [write("a.py", "X = 1\n"), FINISH]),
    ]
    scripts["reviewer"] = [
        scripts.once(lambda: scripts.asked("second-reviewer"), call("report", findings=[]))
    ]
    scripts["second-reviewer"] = [lambda turn: "+X = 1 / 0" in turn.seen and report("severe")]

    assert swarm.run().phase == "verified"

    assert swarm.landed("a.py") == "X = 1"
    assert "only-in-the-history" in scripts.asked("reviewer")[0].seen
    assert "only-in-the-history" not in scripts.asked("second-reviewer")[0].seen
    assert scripts.asked("reviewer")[0].tools == {
        "read",
        "search",
        "outline",
        "spec",
        "run",
        "report",
    }


def test_each_lens_sees_a_file_once_and_only_what_it_judges_by(swarm, scripts):
    swarm.create(review={"lenses": ["transcript", "output"]})
    aside = call("finish", summary="Done.", set_aside={"later": "Not now."})
    plan = delegate(task("a", "a.py", covers=["now"], check="echo $((6 * 7)) passed"))
    scripts["planner"] = [plan, aside]
    lines = "".join(f"X{n} = {n}\n" for n in range(200))
    edit = call("edit", path="a.py", old="X0 = 0", new="X0 = 1")
    scripts["worker"] = [[write("a.py", lines), call("read", path="a.py"), edit, FINISH]]

    assert swarm.run("# Now\n\nCount up.\n\n# Later\n\nCount down.\n").phase == "verified"

    transcript, output = (scripts.asked(lens)[0].seen for lens in ("reviewer", "second-reviewer"))
    assert transcript.count("X199 = 199") == output.count("X199 = 199") == 1
    assert "42 passed" in transcript and "Count up." not in transcript
    assert "Count up." in output and "Count down." not in output


def test_a_change_too_large_to_show_has_each_file_shown_whole_or_named(swarm, scripts):
    swarm.create(window=16_000, review={"lenses": ["output"]})
    scripts.plan(task("a", "**"))
    make = 'for name in {a..l}; do seq -f "$name %g" 500 > $name.txt; done'
    scripts["worker"] = [[call("run", command=make), FINISH]]

    assert swarm.run().phase == "verified"

    shown, _, named = scripts.asked("reviewer")[0].seen.partition("do not fit here")
    whole = [name for name in "abcdefghijkl" if shown.count(f"\n+{name} ") == 500]
    assert 0 < len(whole) < 12
    assert whole + re.findall(r"(\w)\.txt", named) == list("abcdefghijkl")


def test_only_the_lens_that_objected_looks_again_and_only_at_the_fix(swarm, scripts):
    swarm.create(review={"lenses": ["transcript", "output"]})
    scripts.plan(task("a", "a.py"))
    lines = "".join(f"X{n} = {n}\n" for n in range(200))
    fix = call("edit", path="a.py", old="X0 = 0", new="X0 = 1")
    scripts["worker"] = [[write("a.py", lines), FINISH], [fix, FINISH]]
    scripts["second-reviewer"] = [lambda turn: "+X0 = 0" in turn.seen and report("severe")]

    assert swarm.run().phase == "verified"

    [_], [_, again] = scripts.asked("reviewer"), scripts.asked("second-reviewer")
    assert "-X0 = 0\n+X0 = 1" in again.seen and "divides by zero" in again.seen
    assert "X199" not in again.seen


def test_a_finding_that_two_lenses_make_is_sent_once(swarm, scripts):
    swarm.create(review={"lenses": ["transcript", "output"], "rounds": 2})
    scripts.plan(task("a", "a.py"))
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH], FINISH]
    findings = [
        {"path": "a.py", "line": 2, "severity": "minor", "text": text}
        for text in ("It divides the total by zero.", "The name says nothing.")
    ]
    scripts["reviewer"] = [call("report", findings=findings)]
    scripts["second-reviewer"] = [lambda turn: "last round" not in turn.seen and report("severe")]

    assert swarm.run().phase == "verified"

    told = scripts.asked("worker")[1].latest
    assert told.count("by zero") == 1 and "(severe)" in told and "The name says" in told


def test_a_reviewer_can_run_a_command_and_none_of_its_changes_is_kept(swarm, scripts):
    swarm.create(review={"lenses": ["output"]})
    scripts.plan(task("a", "**"))
    scripts["worker"] = [[write("a.py", "print(6 * 7)\n"), FINISH]]
    attempt = call("run", command="python3 a.py; echo more | tee -a a.py b.py")
    scripts["reviewer"] = [attempt, when_told("42", call("run", command="ls; cat a.py"))]

    assert swarm.run().phase == "verified"

    assert not {"more", "b.py"} & set(scripts.asked("reviewer")[2].latest.split())
    assert (swarm.landed("a.py"), swarm.landed("b.py")) == ("print(6 * 7)", "")


def test_a_rebuttal_reaches_the_reviewer(swarm, scripts):
    swarm.create(review={"lenses": ["output"]})
    scripts.plan(task("a", "a.py"))
    scripts["worker"] = [
        [write("a.py", "X = 1\n"), FINISH],
        call("finish", summary="Nothing divides."),
    ]
    scripts["reviewer"] = [lambda turn: "Nothing divides." not in turn.seen and report("severe")]

    assert swarm.run().phase == "verified"
    assert len(scripts.asked("reviewer")) == 2


def test_minor_findings_hold_nothing_back_and_reach_the_planner_and_the_user(swarm, scripts):
    swarm.create(review={"lenses": ["output", "codebase"]})
    plan = delegate(task("a", "a"), task("b", "b"))
    scripts["planner"] = [plan, when_told("A poor name.", FINISH)]
    scripts["worker"] = [lambda turn: [write(turn.task, "X = 1\n"), FINISH]]
    scripts["reviewer"] = [report("minor", "A poor name.")]
    scripts["second-reviewer"] = [report("minor", "Never called.")]

    state = swarm.run()

    assert (state.phase, len(scripts.turns)) == ("verified", 7)
    assert state.notices == ["Open review finding: a.py:1 (minor) Never called."]


def test_the_work_of_one_task_is_not_reviewed_again_as_a_codebase(swarm, scripts):
    swarm.create(review={"lenses": ["output", "codebase"]})
    scripts.plan(task("a", "a.py"))
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH]]

    assert swarm.run().phase == "verified"
    assert scripts.asked("reviewer") and not scripts.asked("second-reviewer")


def test_a_severe_finding_that_stays_open_waits_for_the_users_approval(swarm, scripts):
    swarm.create(verify="test -f a.py", review={"lenses": ["output"], "rounds": 2})
    scripts["planner"] = [delegate(task("a", "a.py")), call("give_up", reason="Up to you."), FINISH]
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH], FINISH]
    scripts["reviewer"] = [report("severe")]
    swarm.run()
    assert (swarm.state_of("a"), swarm.landed("a.py")) == ("needs_review", "")
    assert "coase approve a" in swarm.receipt("a").next_action

    swarm.steer(Approve(task="a"))

    assert swarm.resume().phase == "verified"
    assert len(scripts.asked("worker")) == 2
    assert "The user approved it" in swarm.receipt("a").notes[-1]


def test_approved_work_that_now_conflicts_goes_whole_to_the_arbiter(swarm, scripts):
    swarm.create({"a.py": "X = 0\n"}, review={"lenses": ["output"], "rounds": 1})
    scripts["planner"] = [
        delegate(task("a", "a.py")),
        delegate(task("b", "a.py")),
        call("give_up", reason="Ask the user."),
        FINISH,
    ]
    scripts["worker:a"] = [[write("a.py", "X = 1\n"), FINISH]]
    scripts["worker:b"] = [[write("a.py", "X = 2\n"), FINISH]]
    scripts["reviewer:a"] = [report("severe")]
    scripts["arbiter"] = [[write("a.py", "X = 1 + 2\n"), FINISH]]
    swarm.run()

    swarm.steer(Approve(task="a"))

    assert (swarm.resume().phase, swarm.landed("a.py")) == ("verified", "X = 1 + 2")


@pytest.mark.parametrize(("lens", "reader"), [("output", "a"), ("codebase", "root")])
def test_a_message_that_comes_during_a_review_is_read_before_the_end(swarm, scripts, lens, reader):
    swarm.create(review={"lenses": [lens]})
    scripts["planner"] = [delegate(task("a", "a.py")), FINISH, FINISH]
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH], FINISH]

    def interrupt(turn):
        swarm.steer(Say(text="Use tabs.", to=reader))

    scripts["reviewer"] = [interrupt]

    assert swarm.run().phase == "verified"
    assert [each.task for each in scripts.turns if "Use tabs." in each.latest] == [reader]


def test_work_that_is_redone_after_a_clean_review_is_reviewed_again(swarm, scripts):
    swarm.create(review={"lenses": ["output"]})
    scripts.plan(task("a", "a.py"))
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH], [write("a.py", "X = 2\n"), FINISH]]

    def interrupt(turn):
        if "+X = 1" in turn.seen:
            swarm.steer(Say(text="Make it 2.", to="a"))

    scripts["reviewer"] = [interrupt]

    assert (swarm.run().phase, swarm.landed("a.py")) == ("verified", "X = 2")
    assert "+X = 2" in scripts.asked("reviewer")[-1].seen


def test_a_commit_that_comes_during_the_last_review_is_checked_too(swarm, scripts):
    swarm.create(verify="test ! -f bad", review={"lenses": ["codebase"]})
    scripts.plan(task("a", "a.py"))
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH]]

    def commit(turn):
        scripts.wait(lambda: git(swarm.root, "rev-parse", "HEAD") == swarm.state.tip)
        scripts.wait(lambda: not (swarm.root / ".git/index.lock").exists())
        (swarm.root / "bad").write_text("bad")
        git(swarm.root, "add", "bad")
        git(swarm.root, "commit", "-qm", "Break the check")
        scripts.wait(lambda: swarm.landed("bad"))

    scripts["reviewer"] = [commit]

    assert swarm.run(here=True).phase == "failed"
    assert "`test ! -f bad` fails" in scripts.turns[-1].latest


def test_the_codebase_lens_reports_to_the_planner_once(swarm, scripts):
    swarm.create(review={"lenses": ["codebase"]})
    scripts["planner"] = [delegate(task("a", "a.py")), FINISH, when_told("Built twice.", FINISH)]
    scripts["worker"] = [[write("a.py", "X = 1\n"), FINISH]]
    scripts["reviewer"] = [report("severe", "Built twice.")]

    assert swarm.run().phase == "verified"
    [review] = scripts.asked("reviewer")
    assert "1\tX = 1" in review.seen and "brief of a" not in review.seen


def test_the_planner_and_the_codebase_lens_are_told_where_a_large_file_changed(swarm, scripts):
    lines = "".join(f"{'Word ' * 40}{n}.\n" for n in range(1, 900))
    swarm.create({"big.txt": lines}, review={"lenses": ["codebase"]})
    scripts.plan(task("a", "**"))
    edits = [call("edit", path="big.txt", old=f" {n}.", new=".\nMore.") for n in (100, 700)]
    scripts["worker"] = [[*edits, write("small.txt", "x\n"), FINISH]]

    assert swarm.run().phase == "verified"

    for turn in (scripts.asked("planner")[1], *scripts.asked("reviewer")):
        assert "big.txt (lines 100-101, 701-702)" in turn.seen and "small.txt (new)" in turn.seen


def test_a_users_own_lens_is_told_of_a_weakened_test_and_so_is_the_receipt(swarm, scripts):
    files = {"test_a.py": TEST, "lenses/money.md": "Look for floats."}
    swarm.create(files, review={"lenses": ["lenses/money.md"]})
    scripts.plan(task("a", "test_a.py"))
    scripts["worker"] = [[write("test_a.py", TEST.partition("\n\n")[0]), FINISH]]

    swarm.run()

    seen = scripts.asked("reviewer")[0].seen
    assert "Look for floats." in seen and "removed test_b" in seen
    assert "removed test_b" in swarm.receipt("a").notes[0]


def test_an_unknown_lens_is_refused_before_the_run(swarm):
    swarm.create(review={"lenses": ["outptu"]})

    with pytest.raises(CoaseError, match="Did you mean `output`"):
        swarm.start()
