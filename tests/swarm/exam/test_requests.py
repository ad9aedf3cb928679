"""A request that contradicts the spec overrules the exam's tests too."""

from coase.journal.exam import CheckProgress
from coase.records.exam import ExamCheck
from coase.records.revisions import Request
from coase.reports.exam import section_statuses
from coase.swarm.prompts.rendering import render
from tests.support.exams import RIGHT, SPEC, examined, expects, sets
from tests.support.scripts import FINISH, call, delegate, rewrite, task, when_told, write

TRIPLE = RIGHT.replace("n * 2", "n * 3")
REQUEST = Request(id="c1", text="Make it thrice.", path="calc.py", line=2, quote="return n * 2")
OVERTURN = [
    call("dispute", check="exam-1.1", reason="Request 1 says thrice."),
    call("retire", task="a", reason="Request 1 says thrice."),
]


def verified_then_tripled(swarm, scripts):
    examined(swarm, RIGHT)
    assert swarm.run(SPEC).phase == "verified"
    scripts["planner:root"] += [when_told("exam-1.1", OVERTURN)]
    scripts["planner:root"] += [delegate(task("thrice", "calc.py")), FINISH]
    scripts["worker:thrice"] = [rewrite("calc.py", TRIPLE), FINISH]


def test_a_kept_test_is_corrected_and_a_fresh_examiner_proves_the_change(swarm, scripts):
    verified_then_tripled(swarm, scripts)
    ruling = [
        write("exam-1.py", expects(7311, 21933)),
        call("rule", stands=False, reason="Thrice."),
    ]
    scripts["examiner:exam-2"] = [ruling]
    scripts["examiner"] = sets(expects(5, 15))

    state = swarm.revise(REQUEST)

    assert (state.phase, section_statuses(state)[0].state) == ("verified", "proven")
    assert list(state.exam.examiners) == ["exam-1", "exam-3"]
    for examiner in ("exam-2", "exam-3"):
        seen = scripts.asked("examiner", examiner)[0].seen
        assert REQUEST.text in seen and REQUEST.quote not in seen


def test_with_no_money_for_a_ruling_the_check_stands(swarm, scripts):
    verified_then_tripled(swarm, scripts)
    settings = swarm.root / "coase.toml"
    settings.write_text(settings.read_text() + "\n[exam]\nshare = 0.00001\n")

    state = swarm.revise(REQUEST)

    assert (state.phase, len(state.exam.standing)) == ("failed", 1)
    assert "the user can withdraw it" in scripts.asked("planner")[-1].seen


def test_a_request_names_the_files_of_every_check_in_a_large_exam():
    fields = {"examiner": "exam-1", "covers": (), "command": "true", "passes_on_base": False}
    checks = [ExamCheck(id=f"exam-1.{n}", files=(f"exam_{n}.py",), **fields) for n in range(80)]

    told = render("revision", requests=[(1, REQUEST)], exam=[CheckProgress(c, 1) for c in checks])

    assert all(each.files[0] in told for each in checks)
