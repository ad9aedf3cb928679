"""Files that are flagged, held and split."""

from coase.records.steering import FlagMegafile
from tests.support.scripts import FINISH, call, delegate, task, when_told, write

A, B = "def a():\n    return 1\n", "def b():\n    return 2\n"
WHOLE = f"{A}\n\n{B}"
SPLIT = [write("b.py", B), write("all.py", f"from b import b\n\n\n{A}"), FINISH]


def edit_during_a_split(swarm, split):
    scripts = swarm.scripts
    swarm.create({"all.py": WHOLE}, run={"workers": 1})
    scripts.plan(task("editor", "all.py"), task("bystander", "note"))
    edit = call("edit", path="all.py", old="return 2", new="return 200")
    scripts["worker:editor"] = [
        [edit, call("flag_megafile", path="all.py", reason="Two jobs.")],
        FINISH,
    ]
    scripts["worker:bystander"] = [[write("note", ""), FINISH]]

    def held(turn):
        # With one slot, the bystander lands only if the held task gave its slot up.
        scripts.wait(
            lambda: swarm.state.work_of("bystander") and swarm.state_of("editor") == "blocked"
        )
        assert "@megafile: Two jobs." in swarm.landed("all.py")
        assert "200" not in swarm.landed("all.py")
        return split

    scripts["decomposer"] = [when_told("Two jobs.", held)]


def test_a_held_change_is_carried_over_to_where_its_lines_went(swarm, scripts):
    edit_during_a_split(swarm, SPLIT)
    carry = call("edit", path="b.py", old="return 2", new="return 200")
    scripts["arbiter"] = [when_told("+    return 200", [carry, FINISH])]

    assert swarm.run().phase == "verified"
    assert "return 200" in swarm.landed("b.py")
    assert "@megafile" not in swarm.landed("all.py")


def test_a_failed_split_lifts_the_flag_and_holds_nobody(swarm):
    edit_during_a_split(swarm, call("give_up", reason="It is one job."))

    run = swarm.run()

    assert swarm.landed("all.py") == WHOLE.replace("2", "200").strip()
    assert not run.holds


def test_the_daemon_flags_what_this_run_grew_but_not_what_was_large_before(swarm, scripts):
    swarm.create({"all.py": A, "old.py": WHOLE}, check={"megafile_lines": 5})
    scripts.plan(task("grow", "*.py"))
    scripts["worker"] = [[write("all.py", WHOLE), write("old.py", f"{WHOLE}X = 1\n"), FINISH]]
    scripts["decomposer"] = [when_told("grown to 6 lines", SPLIT)]

    run = swarm.run()

    assert [id for id in run.tasks if id.startswith("split")] == ["split-all"]
    assert run.sizes == {"all.py": 5, "b.py": 2, "old.py": 7}


def test_the_daemon_flags_a_file_that_changes_keep_colliding_in(swarm, scripts):
    swarm.create({"all.py": f"X = 0\n{WHOLE}"}, check={"megafile_lines": 50})
    names = ["t1", "t2", "t3", "t4"]
    scripts.plan(*(task(name, "all.py") for name in names))

    def in_turn(turn):
        earlier = names[: names.index(turn.task)]
        scripts.wait(lambda: all(scripts.reached(name, 1) for name in names))
        scripts.wait(lambda: all(swarm.state.work_of(name) for name in earlier))
        return FINISH

    def own_line(turn):
        return write("all.py", f"X = '{turn.task}'\n{WHOLE}")

    scripts["worker"] = [own_line, in_turn]
    scripts["arbiter"] = [lambda turn: [own_line(turn), FINISH]]

    swarm.run()

    assert "collided in it 3 times" in scripts.asked("decomposer")[0].seen


def test_the_user_flags_a_file_after_a_run(swarm, scripts):
    swarm.create({"all.py": WHOLE})
    scripts["planner"] = [delegate(task("a", "a")), FINISH, FINISH]
    scripts["worker"] = [[write("a", ""), FINISH]]
    scripts["decomposer"] = [when_told("Too much.", SPLIT)]
    swarm.run()

    swarm.steer(FlagMegafile(path="all.py", reason="Too much."))

    assert swarm.resume().phase == "verified"
    assert swarm.landed("b.py") == B.strip()


def test_splitting_stops_at_its_limit_and_says_so(swarm, scripts):
    swarm.create({"all.py": A}, check={"megafile_lines": 5}, budget={"max_splits": 1})
    scripts.plan(task("grow", "*.py"))
    scripts["worker"] = [[write("all.py", WHOLE), FINISH]]
    scripts["decomposer"] = [[write("all.py", A), write("more.py", WHOLE), FINISH]]

    run = swarm.run()

    assert [id for id in run.tasks if id.startswith("split")] == ["split-all"]
    assert any("more.py is not split" in n and "`budget.max_splits`" in n for n in run.notices)
    assert "@megafile" not in swarm.landed("more.py")
