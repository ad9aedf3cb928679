"""Recording, revising and reconciling decisions, and updating the code that cites them."""

from coase.design.decisions import Decision
from coase.swarm.coordination.decision_conflicts import most_similar
from tests.support.model_server import Answer
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, delegate, task, when_told, write
from tests.support.swarm import lacks_only_work

LOCAL = """\
---
topic: time zone
status: accepted
{owner}---
# Times are local

Store every timestamp in local time.
"""
CLOCK = {"clock.py": "# @design(local v1)\nZONE = 'local'\n", "other.py": "X = 1\n"}
EARLIER = {"docs/decisions/local.md": LOCAL.format(owner="owner: earlier/clock\n"), **CLOCK}
TEXT = "Store every timestamp in UTC time."


def decide(id, topic="time zone", text=TEXT, **more):
    return call("decide", id=id, title="Times are UTC", topic=topic, text=text, **more)


def follow(citation):
    return [when_told(TEXT, [write("clock.py", f"# @design({citation})\nZONE = 'UTC'\n"), FINISH])]


def test_a_revision_opens_a_task_for_exactly_the_code_that_cites_it(swarm, scripts):
    swarm.create(EARLIER)
    scripts["planner"] = [when_told("time zone: Times are local", decide("local")), FINISH]
    scripts["worker"] = follow("local v2")

    run = swarm.run()

    assert (run.phase, run.tasks["update-local"].task.scope) == ("verified", ("clock.py",))
    assert "local v2" in swarm.landed("clock.py")


def test_a_citation_is_never_raised_for_an_agent(swarm, scripts):
    swarm.create(EARLIER)
    scripts["planner"] = [decide("local"), FINISH, FINISH]

    assert swarm.run().phase == "failed"
    assert "local v1" in swarm.landed("clock.py")
    assert "stale-reference" in scripts.asked("planner")[-1].latest


def test_an_agent_at_work_is_told_of_a_revision_and_cannot_cite_the_old_text(swarm, scripts):
    swarm.create()
    plan = [decide("zone", text="Local."), delegate(task("a", "clock.py", decisions=["zone"]))]
    scripts["planner"] = [plan, when_told("Message from task `a`", decide("zone")), FINISH]
    revised = scripts.once(lambda: swarm.receipt("a").context.decisions == {"zone": 2}, FINISH)
    doubt = call("message", to="root", text="Local time repeats an hour.")
    scripts["worker"] = [
        [write("clock.py", "# @design(zone v1)\n"), doubt],
        revised,
        *follow("zone v2"),
    ]

    assert swarm.run().phase == "verified"
    assert "zone v2" in swarm.landed("clock.py")


def test_conflicting_decisions_on_one_topic_go_to_the_reconciler_and_the_code_follows(
    swarm, scripts
):
    swarm.create(EARLIER)
    scripts["planner"] = [decide("utc"), FINISH]
    scripts["reconciler"] = [
        when_told("`local`, cited in: clock.py", decide("utc", supersedes=["local"])),
        FINISH,
    ]
    scripts["worker"] = follow("utc v1")

    assert swarm.run().phase == "verified"
    assert "superseded-by: utc" in swarm.landed("docs/decisions/local.md")


def test_the_errors_that_a_run_starts_with_are_shown_and_its_rivals_reconciled(swarm, scripts):
    utc = EARLIER["docs/decisions/local.md"].replace("Store every timestamp in local time.", TEXT)
    swarm.create({**EARLIER, "docs/decisions/utc.md": utc})
    scripts["planner"] = [when_told("conflicting-decisions", call("wait")), FINISH]
    scripts["reconciler"] = [decide("utc", supersedes=["local"]), FINISH]
    scripts["worker"] = follow("utc v1")

    assert swarm.run().phase == "verified"
    assert "superseded-by: utc" in swarm.landed("docs/decisions/local.md")


def test_a_model_finds_conflicting_decisions_under_different_topics(swarm, scripts):
    swarm.create(EARLIER)
    scripts["planner"] = [decide("utc", topic="storage of instants"), FINISH]

    def reconcile(turn):
        if not turn.tools:
            assert "local time" in turn.seen and TEXT in turn.seen
            return Answer(text="No code can do both.\nlocal")
        return [decide("utc", supersedes=["local"]), FINISH]

    scripts["reconciler"] = [reconcile]
    scripts["worker"] = follow("utc v1")

    assert swarm.run().phase == "verified"
    assert "status: superseded" in swarm.landed("docs/decisions/local.md")


def test_two_planners_that_pick_one_id_both_land(swarm, scripts):
    swarm.create()
    scripts.plan(task("east", "e", kind="plan"), task("west", "w", kind="plan", after=["east"]))
    scripts["planner:east"] = [[decide("zone"), FINISH]]
    scripts["planner:west"] = [
        decide("zone", topic="clocks", text="Local."),
        when_told("reconciler", FINISH),
        when_told("superseded", FINISH),  # If the reconciler is the quicker.
    ]
    scripts["reconciler"] = [[decide("zone", supersedes=["zone-west"]), FINISH]]

    assert lacks_only_work(swarm.run())
    assert TEXT in swarm.landed("docs/decisions/zone.md")
    assert "Local." in swarm.landed("docs/decisions/zone-west.md")


def test_only_a_person_changes_a_persons_decision(swarm, scripts):
    persons = LOCAL.format(owner="")
    swarm.create({"docs/decisions/local.md": persons})
    scripts["planner"] = [
        decide("local"),
        when_told("A person wrote", decide("utc")),
        FINISH,
        FINISH,
    ]
    yields = decide("local", text="Store every timestamp in local time.", supersedes=["utc"])
    scripts["reconciler"] = [
        decide("utc", supersedes=["local"]),
        when_told("A person wrote", [yields, FINISH]),
    ]

    assert lacks_only_work(swarm.run())
    assert swarm.landed("docs/decisions/local.md") == persons.strip()


def test_the_users_edit_to_a_decision_propagates_the_same_way(swarm, scripts):
    swarm.create(EARLIER)
    scripts["planner"] = [scripts.once(lambda: "update-local" in swarm.state.tasks, FINISH)]
    scripts["worker"] = follow("local v2")
    swarm.start(here=True)

    revised = LOCAL.format(owner="version: 2\n").replace("local time", "UTC time")
    (swarm.root / "docs/decisions/local.md").write_text(revised)
    git(swarm.root, "commit", "-qam", "Use UTC")

    assert swarm.end().phase == "verified"
    assert "local v2" in (swarm.root / "clock.py").read_text()


def test_few_of_many_decisions_are_shown_to_a_model():
    def decision(id, text):
        return Decision(id, f"{id}.md", "", text=text)

    others = [decision(f"d{n}", f"Subject{n} keeps matter{n} apart.") for n in range(500)]
    alike = [decision(f"time{n}", "Store every timestamp in local time.") for n in range(9)]

    assert most_similar(decision("utc", TEXT), others) == []
    assert most_similar(decision("utc", TEXT), others + alike) == alike[:5]


def test_reconciling_stops_at_its_limit_and_goes_on_with_a_higher_one(swarm, scripts):
    swarm.create(EARLIER, budget={"max_reconciliations": 0})
    scripts["planner"] = [decide("utc"), FINISH, call("give_up", reason="A conflict."), FINISH]
    scripts["reconciler"] = [decide("utc", supersedes=["local"]), FINISH]
    scripts["worker"] = follow("utc v1")

    run = swarm.run()

    assert run.phase == "failed" and not scripts.asked("reconciler")
    [notice] = [each for each in run.notices if "`budget.max_reconciliations`" in each]
    assert "local, utc are left in conflict" in notice
    scripts["planner"] = [FINISH] * 6
    assert swarm.resume(budget={"max_reconciliations": 1}).phase == "verified"
