"""Breaking dependents on purpose."""

from tests.support.scripts import FINISH, call, delegate, rewrite, task, when_told, write

FILES = {"core.py": "def size():\n    return 1\n", "app.py": "import core\ncore.size()\n"}
REASON = "bytes and pages were mixed up"
UNMARKED = "def size(unit):\n    return 1\n"
CORE = f"# @breaking(units): size takes a unit, since {REASON}.\n{UNMARKED}"
ADAPTED = "import core\ncore.size('b')\n"


def test_the_marker_is_required_and_its_reason_reaches_the_repair(swarm, scripts):
    swarm.create(FILES, verify="python3 app.py")
    scripts.plan(task("feature", "feature.py"))
    marked = when_told("scope", [write("core.py", CORE), FINISH])
    scripts["worker:feature"] = [[write("core.py", UNMARKED), FINISH], marked]
    scripts["worker:repair-units"] = [when_told(REASON, [write("app.py", ADAPTED), FINISH])]

    run = swarm.run()

    assert (run.phase, swarm.landed("core.py")) == ("verified", CORE.strip())
    assert [each.state for each in run.breakages.values()] == ["settled"]


def test_an_agent_whose_check_then_fails_is_handed_the_comment(swarm, scripts):
    swarm.create(FILES, verify="python3 app.py")
    scripts.plan(task("breaker", "core.py"), task("caller", "use.py", check="python3 use.py"))
    scripts["worker:breaker"] = [
        write("core.py", CORE),
        scripts.once(lambda: scripts.reached("caller", 1), FINISH),
    ]
    broken = scripts.once(lambda: swarm.state.open_breakages, FINISH)
    adapt = when_told(REASON, [write("use.py", ADAPTED), FINISH])
    scripts["worker:caller"] = [write("use.py", FILES["app.py"]), broken, adapt]
    scripts["worker:repair-units"] = [
        scripts.once(lambda: scripts.reached("caller", 2), [write("app.py", ADAPTED), FINISH])
    ]

    assert swarm.run().phase == "verified"
    assert swarm.landed("use.py") == ADAPTED.strip()


def test_breakage_that_is_not_repaired_in_time_is_undone(swarm, scripts):
    swarm.create(FILES, verify="python3 app.py", budget={"breakage_minutes": 0.01})
    scripts.plan(task("breaker", "core.py"))
    scripts["worker:breaker"] = [[write("core.py", CORE), FINISH]]
    scripts["worker:repair-units"] = [scripts.once(lambda: False, FINISH)]
    # The killed repair wakes the planner, which must not end the run before the author is told.
    scripts["planner:root"][1] = scripts.once(lambda: scripts.reached("breaker", 1), FINISH)

    run = swarm.run()

    assert swarm.landed("core.py", run.green) == swarm.landed("core.py") == FILES["core.py"].strip()
    assert swarm.state_of("repair-units") == "killed"
    assert "was not repaired within" in scripts.asked("worker", "breaker")[1].latest


def test_an_unrepairable_change_is_never_verified_and_is_undone_with_its_repairs(swarm, scripts):
    swarm.create(FILES)
    scripts["planner"] = [delegate(task("sham", "core.py", check="false")), FINISH, FINISH]
    scripts["worker:sham"] = [[write("core.py", CORE), FINISH]]
    scripts["worker"] = [lambda turn: [write(turn.task, "futile"), FINISH]]

    run = swarm.run()

    assert not any(each.on_trunk for each in run.tasks.descendants("root"))
    assert "verified" not in {each.state for each in run.tasks["sham"].receipts}
    assert (swarm.landed("core.py"), swarm.landed("repair-units")) == (FILES["core.py"].strip(), "")


def test_the_marker_does_not_allow_editing_a_protected_path(swarm, scripts):
    swarm.create(FILES, run={"protected": ["core.py"]})
    scripts.plan(task("breaker", "**"))
    scripts["worker"] = [
        [*rewrite("core.py", CORE), FINISH],
        when_told("protected", call("give_up", reason="No.")),
    ]

    assert not swarm.run().open_breakages
    assert swarm.landed("core.py") == FILES["core.py"].strip()
