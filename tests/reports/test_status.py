from coase.records import events as e
from coase.records.runs import Breakage, Question, Remark
from coase.reports.status import summarise
from tests.support.histories import BASE, TIP, begun, failed, paid, started, state_after


def status_after(*events):
    return summarise(state_after(*begun(), *events), 60).as_json()


def landed(change, task, merge="none", **fields):
    return e.ChangeLanded(change=change, task=task, commit=TIP, parent=BASE, merge=merge, **fields)


def collided(*paths):
    commits = {"base": BASE, "ours": TIP, "theirs": TIP}
    return e.ChangesCollided(change="a/1", task="a", rivals=("b",), paths=paths, **commits)


def reviewed(review, lens, *places):
    remarks = [Remark(path=path, line=line, severity="severe", text="No.") for path, line in places]
    return e.Reviewed(review=review, task="a", lens=lens, remarks=tuple(remarks))


def test_a_new_run_has_the_fixed_keys_and_none_of_the_empty_ones():
    status = status_after()
    assert (status["stop_reason"], status["branch"], status["green"]) == (None, "coase/r1", BASE)
    assert status["cost"] == {"usd": 0.0, "unpriced_calls": 0, "by_role": {}}
    assert status["merges"] == {"clean": 0, "syntax": 0, "arbiter": 0}
    assert not {"conflicts", "reverts", "findings", "holds", "questions", "flaky"} & set(status)


def test_cost_is_by_role_and_not_rounded():
    status = status_after(*started("a"), *paid("1", "a", 1e-7), *paid("2", "root", 0.5, "planner"))
    assert status["cost"]["usd"] == 0.5 + 1e-7
    assert status["cost"]["by_role"]["worker"]["usd"] == status["tasks"][1]["usd"] == 1e-7


def test_merges_are_counted_by_the_way_that_they_were_made():
    ways = ["none", "clean", "clean", "syntax"]
    status = status_after(*(landed(str(n), "a", way) for n, way in enumerate(ways)))
    assert status["merges"] == {"clean": 2, "syntax": 1, "arbiter": 0}


def test_a_revert_names_the_task_whose_change_was_taken_out():
    status = status_after(
        landed("a/1", "a"),
        landed("b/1", "b"),
        landed("undo:a/1", "coase", kind="undo", undoes="a/1"),
    )
    assert [(each["task"], each["change"]) for each in status["reverts"]] == [("a", "a/1")]


def test_files_are_ranked_by_conflicts_and_by_size():
    status = status_after(
        collided("cold.py", "hot.py"),
        collided("hot.py"),
        e.FilesMeasured(lines={"small.py": 3, "gone.py": 5000, "large.py": 900}),
        e.FilesMeasured(lines={"gone.py": 0}),
    )
    assert status["conflicts"] == 3
    assert list(status["hottest_files"].items()) == [("hot.py", 2), ("cold.py", 1)]
    assert list(status["largest_files"].items()) == [("large.py", 900), ("small.py", 3)]


def test_a_lens_is_credited_with_what_no_other_saw_in_the_same_draft():
    status = status_after(
        reviewed("1", "output", ("a.py", 10), ("a.py", 90)),
        reviewed("1", "transcript", ("a.py", 11)),
        reviewed("2", "transcript", ("a.py", 90)),
        reviewed("2", "codebase"),
    )
    counts = {lens: (each["found"], each["alone"]) for lens, each in status["findings"].items()}
    assert counts == {"output": (2, 1), "transcript": (2, 1), "codebase": (0, 0)}


def test_what_has_been_settled_is_no_longer_listed():
    breakage = Breakage(id="wide", task="a", change="a/1", path="a.py", reason="Wider.", deadline=9)
    raised = [
        e.Asked(question=Question(id="q1", task="root", text="Which?", assumption="This.")),
        e.HoldTaken(holder="split", paths=("a.py",), reason="It is being split.", deadline=9),
        e.BreakageOpened(breakage=breakage),
        landed("a/1", "a"),
    ]
    settled = [
        e.Answered(question="q1", text="That."),
        e.HoldReleased(holder="split"),
        e.BreakageClosed(change="a/1", state="settled"),
    ]
    keys = {"questions", "holds", "breakages"}
    assert keys <= set(status_after(*raised))
    assert not keys & set(status_after(*raised, *settled))


def test_a_task_that_is_retried_drops_its_old_blocker():
    ended = [*started("a"), failed("a", blocker="Red.")]
    assert status_after(*ended)["tasks"][1]["blocker"] == "Red."
    assert (
        status_after(*ended, e.TaskReopened(task="a", note="Again."))["tasks"][1]["blocker"] is None
    )
