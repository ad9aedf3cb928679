"""What examiners are given and kept from, and what they may hand in."""

from hypothesis import given, seed
from hypothesis import strategies as st

from coase.journal.exam import ExamState
from coase.records.exam import ExamConfigured, ExamSection
from coase.records.runs import Document
from coase.records.steering import Say
from coase.reports.exam import section_statuses
from coase.spec.sections import Spec
from coase.swarm.exam.assignments import due_assignments
from tests.support.exams import RIGHT, SPEC, WRONG, examined, expects, hand_in, then_fixed
from tests.support.scripts import FINISH, call, when_told, write

EVERY_OBJECT = "git cat-file --batch-all-objects --batch"


def test_with_a_reference_too_a_failure_starts_no_examiner_until_a_fix_begins(swarm, scripts):
    examined(swarm, WRONG)
    checks = [{"covers": [id], "check": f"grep {id} calc.py"} for id in ("doubling", "tone")]
    scripts["examiner:exam-1"] = [call("finish", summary="Set.", checks=checks)]
    scripts["planner:root"] += [call("give_up", reason="No.")]
    manual = Document(path="manual.md", text="# Numbers\n\nThey are whole.\n", is_reference=True)

    state = swarm.run({"SPEC.md": SPEC, "manual.md": manual})

    assert state.exam.failing and list(state.exam.examiners) == ["exam-1"]


def test_no_author_can_reach_the_exam_even_after_a_resume(swarm, scripts):
    examined(swarm, RIGHT)
    looks = [
        call("search", pattern="7311"),
        call("transcript", task="exam-1"),
        call("run", command=f"grep -rs 'double(7' . ../..; {EVERY_OBJECT} | grep -a 'double(7'"),
    ]
    scripts["worker:a"].insert(0, scripts.once(lambda: swarm.state.resumptions, looks))
    swarm.start(SPEC)
    scripts.wait(lambda: swarm.state.exam.checks)
    swarm.stop()
    assert swarm.resume().phase == "verified"
    assert "14622" not in scripts.asked("worker")[-1].seen
    assert len(scripts.asked("examiner")) == 2


def test_an_examiner_cannot_reach_the_work(swarm, scripts):
    examined(swarm, WRONG)
    told = [
        call("guide", new="As the author saw it."),
        call("post", kind="FACT", text="author saw"),
    ]
    scripts["worker:a"].insert(0, told)
    scripts["planner:root"] += [call("dispute", check="exam-1.1", reason="It is wrong.")]
    looks = [
        call("read", path="calc.py"),
        call("search", pattern="author"),
        call("run", command=f"cat calc.py ../../*/tree/calc.py; {EVERY_OBJECT} | grep -a 'n +'"),
    ]
    scripts["examiner:exam-1"].insert(0, scripts.once(lambda: swarm.state.work_of("a"), looks))
    scripts["examiner:exam-2"] = [looks, call("rule", stands=True, reason="Twice n.")]
    swarm.run(SPEC)
    for examiner in ("exam-1", "exam-2"):
        assert "author saw" not in scripts.asked("examiner", examiner)[-1].seen


def test_a_stand_in_that_an_examiner_wrote_does_not_replace_the_work(swarm, scripts):
    examined(swarm, WRONG)
    scripts["examiner:exam-1"].insert(0, write("calc.py", RIGHT))
    state = swarm.run(SPEC)
    assert (state.phase, swarm.landed("calc.py")) == ("failed", WRONG.strip())
    assert not state.exam.checks["exam-1.1"].check.passes_on_base


def test_a_refused_exam_is_told_all_that_is_wrong(swarm, scripts):
    examined(swarm, RIGHT)
    checks = [{"covers": ["doubling"], "check": "python3 test_calc.py"}]
    first = [write("test_calc.py", "pass\n"), call("finish", summary="Set.", checks=checks)]
    scripts["examiner:exam-1"].insert(0, first)
    assert swarm.run(SPEC).phase == "verified"
    told = scripts.asked("examiner")[1].latest
    assert "nor in `untestable`: tone" in told and "leaves out test_calc.py" in told


def test_the_authors_own_suite_is_not_an_exam(swarm, scripts):
    examined(swarm, RIGHT, run={"verify": "test -s .gitignore"})
    checks = [{"covers": ["doubling", "tone"], "check": "test -s .gitignore"}]
    gives_up = when_told("the authors' own tests", call("give_up", reason="No."))
    scripts["examiner:exam-1"] = [call("finish", summary="Set.", checks=checks), gives_up]
    assert swarm.run(SPEC).exam.examiners["exam-1"].failure == "No."


def test_an_examiner_has_the_root_decide_an_interface(swarm, scripts):
    examined(swarm, RIGHT)
    decision = call("decide", id="api", title="One function", topic="api", text="calc.double")
    asks = call("request_decision", question="Which module?")
    scripts["planner:root"][1:] = [when_told("Which module?", decision), FINISH]
    scripts["worker:a"][-1] = scripts.once(lambda: len(scripts.asked("examiner")) > 1, FINISH)
    writes = when_told("calc.double", write("exam-1.py", expects(4, 8)))
    scripts["examiner:exam-1"] = [asks, writes, hand_in]
    assert section_statuses(swarm.run(SPEC))[0].state == "proven"


def test_a_root_that_will_not_decide_does_not_wait_for_ever(swarm, scripts):
    examined(swarm, RIGHT)
    scripts["planner:root"] += [FINISH]
    asks = scripts.once(
        lambda: len(scripts.asked("planner")) > 1, call("request_decision", question="Which?")
    )
    scripts["examiner:exam-1"] = [asks, when_told("decided nothing", call("give_up", reason="No."))]
    state = swarm.run(SPEC)
    assert (state.phase, state.exam.examiners["exam-1"].failure) == ("verified", "No.")


def test_an_examiner_is_shown_one_of_the_projects_tests(swarm, scripts):
    files = {"tests/__init__.py": "", "tests/data.py": "DATA = 1\n", "tests/test_old.py": "old()\n"}
    examined(swarm, RIGHT, files)
    swarm.run(SPEC)
    assert "tests/test_old.py:\n```\nold()" in scripts.asked("examiner")[0].seen


def test_no_examiner_starts_before_the_plan_is_accepted(swarm, scripts):
    examined(swarm, RIGHT)
    assert swarm.run(SPEC, plan_only=True).phase == "planned"
    assert not scripts.asked("examiner")


def test_examiners_at_work_and_later_ones_hear_the_users_corrections(swarm, scripts):
    examined(swarm, WRONG)
    then_fixed(scripts, RIGHT)
    write_test, hand_in = scripts["examiner:exam-1"]

    def correct(turn):
        swarm.steer(Say(text="Halves are refused."))
        return write_test

    scripts["examiner:exam-1"] = [correct, when_told("Halves are refused.", hand_in)]
    plan, fix = scripts["planner:root"][0], scripts["planner:root"][2]
    scripts["planner:root"] = lambda turn: (
        plan if not turn.step else fix if "wanted 14622" in turn.latest else FINISH
    )
    assert swarm.run(SPEC).phase == "verified"
    assert "Halves are refused." in scripts.asked("examiner", "exam-2")[0].seen


@seed(0)
@given(st.lists(st.integers(1, 400), min_size=1, max_size=30), st.integers(500, 5000))
def test_a_spec_is_divided_whole_in_order_and_into_parts_of_bounded_size(lengths, share):
    text = "".join(f"# Part {n}\n{'x' * length}\n" for n, length in enumerate(lengths))
    spec = Spec([Document(path="SPEC.md", text=text)])
    sections = tuple(ExamSection(id=id, title=id) for id in spec.sections)
    exam = ExamState(ExamConfigured(sections=sections, rounds=1, usd=1, keep=True))
    parts = due_assignments(exam, spec, share)
    assert [id for each in parts for id in each.sections] == list(spec.sections)
    assert [each.examiner for each in parts] == [f"exam-{n + 1}" for n in range(len(parts))]
    sizes = [sum(len(spec.sections[id].text) for id in each.sections) for each in parts]
    assert max(sizes) <= share + 420 and len(parts) <= len(text) // share + 1
