import json
import os
import threading

import pytest

from coase.config.loading import load_layers
from coase.config.places import Places
from coase.records.errors import CoaseError
from coase.records.plans import PlanError
from coase.records.steering import EditPlan, Retry, Say
from coase.reports.caveats import caveats_of
from coase.service import plans
from tests.support.scripts import FINISH, call, delegate, task, when_told, write

WAIT = call("wait")
NEW_TASK = "\n## c: Do c\n- scope: c\n\nThe brief of c.\n"


@pytest.fixture(autouse=True)
def workers(scripts):
    scripts["worker"] = [lambda turn: [write(turn.task, "x\n"), FINISH], FINISH]


def planned(swarm, *tasks, **settings):
    swarm.create(**settings)
    swarm.scripts.plan(*(tasks or (task("a", "a"), task("b", "b"))))
    assert swarm.run(plan_only=True).phase == "planned"
    return document(swarm)


def plan_of(swarm):
    return plans.get_plan(Places.around(swarm.root), None, os.environ)


def document(swarm):
    return plans.as_document(plan_of(swarm))


def edit(swarm, text, **options):
    return swarm.steer(EditPlan(text=text, **options))


def refusal(swarm, text):
    """Each fault, after the text of its line."""
    version = swarm.state.plan.version
    with pytest.raises(PlanError) as error:
        edit(swarm, text)
    assert swarm.state.plan.version == version
    return [(text.split("\n")[each.line - 1], each.text) for each in error.value.faults]


def without(text, id):
    before, _, rest = text.partition(f"## {id}:")
    return before + "".join(rest.partition("## ")[1:])


def started(scripts):
    return list(dict.fromkeys(each.task for each in scripts.asked("worker")))


def test_an_edit_is_the_one_brief_for_worker_reviewers_planner_and_receipt(swarm, scripts):
    text = planned(swarm, review={"lenses": ["transcript", "output"]})
    text = text.replace("The brief of a.", "Use tabs.").replace("`a`", "`a`\n- check: test -s a")

    assert edit(swarm, without(text, "b") + NEW_TASK) == "Changed `a`. Added `c`. Dropped `b`."
    assert swarm.state_of("b") == "killed" and "## b:" not in document(swarm)
    assert swarm.resume().phase == "verified"

    assert set(started(scripts)) == {"a", "c"}
    for role in ("worker", "reviewer", "second-reviewer"):
        seen = scripts.asked(role, "a")[0].seen
        assert "Use tabs." in seen and "The brief of a." not in seen
    told = scripts.asked("planner")[1].latest
    assert all(each in told for each in ("Use tabs.", "The brief of c.", "another task: b."))
    receipt = swarm.receipt("a")
    assert (receipt.brief, receipt.amended_by) == ("Use tabs.", "user")
    assert receipt.verifier.command == "test -s a"


def test_tasks_start_in_the_users_order(swarm, scripts):
    tasks = task("a", "a"), task("b", "b", after=["a"]), task("c", "c")
    planned(swarm, *tasks, run={"workers": 1})
    copy = plans.as_json(plan_of(swarm))
    assert edit(swarm, json.dumps(copy)) == edit(swarm, document(swarm)) == "The plan is unchanged."

    copy["tasks"].reverse()
    assert "in your order" in edit(swarm, json.dumps(copy))

    assert list(swarm.state.plan.tasks()) == ["c", "b", "a"]
    assert swarm.resume().phase == "verified" and started(scripts) == ["c", "a", "b"]


def test_a_bad_edit_is_refused_whole_and_by_line(swarm):
    text = planned(swarm, task("a", "a"), task("b", "b", after=["a"]))
    bad = text.replace("after: a", "after: aa\n- covers: nowhere\n- decisions: none")

    assert [line for line, _ in refusal(swarm, bad + NEW_TASK.replace("c:", "user:"))] == [
        "- after: aa",
        "- covers: nowhere",
        "- decisions: none",
        "## user: Do c",
    ]
    for changed, line, words in [
        (text.replace("`a`", "`a`\n- after: b"), "- after: b", "wait for each other"),
        (without(text, "a"), "- after: a", "`a` is dropped"),
        (text.replace("`b`", "`b`\n- under: a"), "- under: a", "keeps its planner"),
        (text + NEW_TASK.replace("- ", "- under: a\n- "), "- under: a", "not a planner"),
        (text.replace(swarm.state.run, "other"), "<!-- run other, version 2 -->", "Name that run"),
    ]:
        [(found, fault)] = refusal(swarm, changed)
        assert found == line and words in fault


def test_an_edit_of_an_older_copy_keeps_what_the_planner_has_changed_since(swarm, scripts):
    old = planned(swarm, task("a", "a"), task("b", "b"), task("gone", "gone"))
    changes = [
        call("amend", task="a", brief="Use spaces."),
        call("cancel", task="gone", reason="Not wanted."),
        delegate(task("late", "late")),
    ]
    scripts["planner:root"].insert(1, when_told("Think again.", changes))
    swarm.steer(Say(text="Think again."))
    assert "has yet to answer" in document(swarm)

    assert swarm.resume(plan_only=True).phase == "planned" and not started(scripts)
    assert "Use spaces." in document(swarm) and "has yet to answer" not in document(swarm)

    [(line, fault)] = refusal(swarm, old.replace("The brief of a.", "Use tabs."))
    assert line == "Use tabs." and fault.endswith("has become: Use spaces.")
    assert "cancelled: Not wanted." in refusal(swarm, old.replace("of gone", "of it"))[0][1]
    assert "since your copy was made is kept" in edit(swarm, old.replace("`a`", "`a`, `more`"))
    now = swarm.state.plan.tasks()
    assert list(now) == ["a", "b", "late"]
    assert (now["a"].brief, now["a"].scope) == ("Use spaces.", ["a", "more"])

    edit(swarm, old.replace("The brief of a.", "Use tabs."), overwrite=True)
    assert swarm.state.tasks["a"].task.brief == "Use tabs."


def test_a_copy_can_be_saved_again_and_a_dropped_task_put_back(swarm, scripts):
    text = planned(swarm)
    first = without(text, "b").replace("The brief of a.", "Use tabs.")
    edit(swarm, first)

    assert edit(swarm, text, base=first) == "Changed `a`. Added `b`."
    assert swarm.resume().phase == "verified" and set(started(scripts)) == {"a", "b"}
    assert swarm.receipt("a").brief == "The brief of a." and not caveats_of(swarm.state)


def test_a_task_that_is_put_back_cannot_close_a_cycle(swarm):
    text = planned(swarm, task("a", "a"), task("b", "b", after=["a"]))
    edit(swarm, without(text, "b"))
    again = document(swarm).replace("`a`", "`a`\n- after: b") + text[text.index("\n## b") :]

    assert "would wait for each other" in refusal(swarm, again)[0][1]


def test_a_verified_runs_plan_takes_no_new_task(swarm):
    planned(swarm)
    swarm.resume()

    with pytest.raises(CoaseError, match="coase revise"):
        edit(swarm, document(swarm) + "\n## c: More\n\n- scope: `c`\n\nDo more.\n")


def test_a_task_at_work_is_told_of_an_edit_and_one_that_has_landed_takes_none(swarm, scripts):
    text = planned(swarm, review={"lenses": ["output"]})
    edited = threading.Event()
    scripts["planner:root"] += [FINISH]
    scripts["worker:b"] = [
        scripts.once(edited.is_set, [write("b", "x\n"), FINISH]),
        when_told("Use tabs.", FINISH),
    ]
    swarm.resume(wait=False)
    scripts.wait(lambda: swarm.state.tasks["a"].on_trunk and scripts.reached("b", 0))

    assert "has landed" in refusal(swarm, text.replace("The brief of a.", "Late."))[0][1]
    assert "has landed" in refusal(swarm, without(text, "a"))[0][1]
    assert "has started" in refusal(swarm, text.replace("`b`", "`b`\n- after: a"))[0][1]
    assert "`b` had started" in edit(swarm, text.replace("The brief of b.", "Use tabs."))
    edited.set()

    assert swarm.end().phase == "verified" and swarm.receipt("b").brief == "Use tabs."
    assert "The brief of b." not in scripts.asked("reviewer", "b")[0].seen


def test_dropping_a_planner_drops_its_tasks_and_each_planner_hears_of_its_own(swarm, scripts):
    for id in ("one", "two"):
        scripts[f"planner:{id}"] = [delegate(task(f"{id}-a", "**")), FINISH]
    text = planned(swarm, task("one", "**", kind="plan"), task("two", "**", kind="plan"))
    assert "Drop this task too" in refusal(swarm, without(text, "two"))[0][1]

    added = NEW_TASK.replace("- ", "- under: one\n- ")
    edit(swarm, without(without(text, "two"), "two-a") + added)

    assert swarm.resume().phase == "verified" and set(started(scripts)) == {"one-a", "c"}
    assert "The brief of c." in scripts.asked("planner", "one")[1].latest
    assert "The brief of c." not in scripts.asked("planner", "root")[1].latest


def test_no_task_starts_until_its_planner_has_acted_on_the_users_message(swarm, scripts):
    swarm.create(run={"workers": 1}, review={"lenses": ["output"]})
    said = threading.Event()

    def think(turn):
        scripts.wait(lambda: swarm.state_of("a") == "verified")
        assert started(scripts) == ["a"]
        return call("amend", task="b", brief="Write b with tabs.")

    scripts["planner"] = [delegate(task("a", "a"), task("b", "b")), think, FINISH]
    scripts["worker:a"] = [scripts.once(said.is_set, [write("a", "x\n"), FINISH])]
    swarm.start()
    scripts.wait(lambda: scripts.reached("a", 0))
    swarm.steer(Say(text="Tabs, always."))
    said.set()

    assert swarm.end().phase == "verified"
    briefing = scripts.asked("worker", "b")[0].seen
    assert "Write b with tabs." in briefing and "Tabs, always." in briefing
    for id in "ab":
        assert "Tabs, always." in scripts.asked("reviewer", id)[0].seen
        assert swarm.receipt(id).corrections == ("Tabs, always.",)


def test_a_message_to_one_task_reaches_only_its_reviewers_and_receipt(swarm, scripts):
    planned(swarm, review={"lenses": ["output"]})
    swarm.steer(Say(text="Use tabs.", to="a"))

    assert swarm.resume().phase == "verified"
    assert [swarm.receipt(id).corrections for id in "ab"] == [("Use tabs.",), ()]
    assert ["Use tabs." in scripts.asked("reviewer", id)[0].seen for id in "ab"] == [True, False]


def test_a_reopened_planner_hears_the_user_before_its_tasks_go_on(swarm, scripts):
    swarm.create()
    scripts["planner"] = [
        delegate(task("a", "a")),
        call("give_up", reason="It failed."),
        when_told("Go on.", FINISH),
    ]
    scripts["worker"] = [call("give_up", reason="Too hard."), [write("a", "x\n"), FINISH]]
    assert swarm.run().phase == "failed"
    swarm.steer(Retry(task="a"))
    swarm.steer(Say(text="Go on."))

    assert swarm.resume().phase == "verified"
    assert [each.role for each in scripts.turns[-2:]] == ["planner", "worker"]


def test_raising_the_budget_does_not_approve_the_plan(swarm, scripts):
    planned(swarm)

    run = swarm.resume(budget={"usd": 99})

    assert (run.phase, run.configuration.usd, started(scripts)) == ("planned", 99, [])
    assert swarm.resume().phase == "verified"


def test_a_planner_amends_a_failed_task_and_the_user_is_told_of_its_old_check(swarm, scripts):
    swarm.create()
    scripts["planner"] = [
        delegate(task("a", "a", check="test -s typo"), task("b", "b", after=["a"])),
        scripts.once(lambda: swarm.state_of("b") == "killed", call("amend", task="a", after=["b"])),
        when_told("wait for each other", call("amend", task="a", check="test -s a")),
        when_told("Now `retry` it.", [call("retry", task="a", note="Fixed."), WAIT]),
        call("amend", task="a", brief="Too late."),
        when_told("it has landed", FINISH),
    ]
    scripts["worker:a"] = [
        [write("a", "x\n"), FINISH],
        call("give_up", reason="The check is wrong."),
        when_told("- check: test -s a", FINISH),
    ]

    assert swarm.run().phase == "verified"
    assert [str(each) for each in caveats_of(swarm.state)] == [
        "The check of task a was replaced after it began. It was: test -s typo"
    ]


def test_the_estimate_counts_every_role_and_only_the_tasks_that_are_left(swarm):
    text = planned(swarm, review={"lenses": ["output", "codebase", "exam"]}, budget={"usd": 2})
    before = plan_of(swarm).estimate
    edit(swarm, without(text, "b"))
    after = plan_of(swarm).estimate

    roles = {"workers", "reviewers", "planners", "examiners", "arbiters and friends"}
    assert before.by_role.keys() == roles and (before.tasks, after.tasks) == (2, 1)
    assert after.by_role["workers"] == pytest.approx((0.08, 0.70))
    assert after.by_role["examiners"] == pytest.approx((0.08, 0.50))  # Their share of the budget.
    assert after.total[1] == pytest.approx(0.70 + 2 * 0.095 + 0.0475 + 0.50 + 2 * 0.02)


def test_the_estimate_counts_an_unpriced_local_model_as_free(swarm):
    swarm.create()
    swarm.scripts.plan(task("a", "a"))
    unpriced = {"input_price": None, "output_price": None}
    endpoints = dict.fromkeys(load_layers(swarm.root).settings.endpoints, unpriced)
    swarm.run(plan_only=True, overrides={"endpoints": endpoints})

    assert str(plan_of(swarm).estimate) == "none, since the models are free"


def test_a_run_without_a_planner_has_no_plan(swarm, scripts):
    swarm.create(run={"mode": "solo"})
    scripts["worker"] = scripts["planner"] = [call("give_up", reason="No.")]
    swarm.run()

    for request in (lambda: document(swarm), lambda: swarm.resume(plan_only=True)):
        with pytest.raises(CoaseError, match="`solo` mode has no planner"):
            request()
