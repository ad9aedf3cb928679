"""What an agent's first message has, and what it is spared."""

import json

import pytest

from coase.records.errors import CoaseError
from coase.records.runs import Document
from coase.reports.exam import section_statuses
from coase.service.orders import make_order
from tests.support.exams import SETTINGS
from tests.support.scripts import FINISH, call, task, write

GOAL = "# Goal\n\nCount the sheep.\n"
MANUAL = "".join(f"# Topic {n}\n\nRule {n}. " + "Words. " * 200 + "\n\n" for n in range(100))


def test_beside_a_long_spec_each_agent_gets_the_goal_and_only_its_own_part(swarm, scripts):
    swarm.create({"docs/field-guide/more.md": "Notes.\n"}, review={"lenses": ["output"]})
    scripts.plan(task("none", "**"), task("one", "**", covers=["topic-7"]))
    scripts["worker"] = [lambda turn: [write(turn.task, "x\n"), FINISH]]

    swarm.run({"goal.md": GOAL, "manual.md": MANUAL})

    root, none, one = (
        next(turn.seen for turn in scripts.turns if turn.task == id)
        for id in ("root", "none", "one")
    )
    assert all("Count the sheep." in each for each in (root, none, one))
    assert "topic-99" in root and "topic-99" not in none + one
    assert "[document manual.md]\n\n[section topic-7]" in one and "Rule 8." not in one
    assert "`guide(" in none
    for review in scripts.asked("reviewer"):
        assert "topic-99" not in review.seen and "`guide(" not in review.seen


def test_a_worker_is_shown_what_the_tasks_before_it_defined(swarm, scripts):
    swarm.create()
    later = task("second", "b", after=["first"]), task("third", "c", after=["second"])
    scripts.plan(task("first", "**"), *later)
    code = (
        "class Pen:\n    def add(self, sheep: int) -> None:\n        hidden()\n\ndef _own(): ...\n"
    )
    files = [write("pen.py", code), write("test_pen.py", "def test_add(): ...\n")]
    rust = "pub fn open() {}\nstruct Hinge {\n    pub creak: u8,\n}\npub(super) fn oil() {}\n"
    files += [write("gate.rs", rust)]
    scripts["worker:first"] = [[*files, FINISH]]
    scripts["worker:second"] = [[write("b", "b"), FINISH]]

    swarm.run()

    seen = scripts.asked("worker", "third")[0].seen
    assert "pen.py defines:" in seen and "  def add(self, sheep: int) -> None" in seen
    assert "pub fn open()" in seen
    assert scripts.asked("planner")[-1].seen.count("and has spent $") == 2  # Again with receipts.
    assert not [each for each in ("hidden", "_own", "test_add", "creak", "oil(") if each in seen]


@pytest.mark.parametrize(("files", "listed"), [(200, True), (300, False)])
def test_a_worker_is_shown_the_files_by_folder_unless_they_are_many(swarm, scripts, files, listed):
    swarm.create({f"src/{n:03}.txt": "" for n in range(files)})
    scripts.plan(task("a", "a"))
    scripts["worker"] = [[write("a", "x\n"), FINISH]]

    assert swarm.run().phase == "verified"

    assert ("\nsrc/: 000.txt, 001.txt, " in scripts.asked("worker")[0].seen) == listed
    assert "src/" in scripts.asked("planner")[0].seen


def test_a_reference_need_not_be_covered_and_is_examined_where_it_is(swarm, scripts):
    swarm.create(**SETTINGS)
    scripts.plan(task("a", "**", covers=["goal", "manual/topic-7"]))
    scripts["worker"] = [[write("a", "x\n"), FINISH]]
    checks = [{"covers": ["goal", "manual/topic-7"], "check": "test -e a"}]
    scripts["examiner"] = [call("finish", summary="Set.", checks=checks)]
    manual = Document(path="docs/manual.md", text=MANUAL, is_reference=True)

    state = swarm.run({"goal.md": GOAL, manual.path: manual})

    sections = {each.id: each.state for each in section_statuses(state)}
    assert (state.phase, sections) == ("verified", {"goal": "proven", "manual/topic-7": "proven"})
    assert "manual/topic-99" in scripts.asked("planner")[0].seen
    for role in ("worker", "examiner"):
        assert "Rule 7." in scripts.asked(role)[0].seen
        assert "Rule 8." not in scripts.asked(role)[0].seen


def test_a_reference_inside_the_specs_folder_is_not_built(tmp_path):
    (tmp_path / "spec/manual").mkdir(parents=True)
    (tmp_path / "spec/goal.md").write_text(GOAL)
    (tmp_path / "spec/manual/a.md").write_text(MANUAL)

    def order(*references):
        return make_order(tmp_path, tmp_path, ["spec"], bytes, print, references=references)

    found = {each.path: each.is_reference for each in order("spec/manual").documents}
    assert found == {"spec/goal.md": False, "spec/manual/a.md": True}
    with pytest.raises(CoaseError, match="nothing is left to build"):
        order("spec")
    with pytest.raises(CoaseError, match="without lines"):
        order("spec/manual/a.md:1-3")


def test_no_roles_first_request_grows_unnoticed(swarm, scripts):
    """Every turn pays for these. Raise a limit only for something that earns its tokens."""
    limits = {"planner": 17_500, "worker": 11_800, "reviewer": 4200, "examiner": 9600}
    swarm.create(review={"lenses": ["output", "exam"]})
    scripts.plan(task("a", "a"))
    scripts["worker"] = [[write("a", "x\n"), FINISH]]

    swarm.run()

    sizes = {role: len(json.dumps(scripts.asked(role)[0].request)) for role in limits}
    assert {role: size for role, size in sizes.items() if size > limits[role]} == {}
