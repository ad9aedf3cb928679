"""Commands that only look, at a journal with no daemon."""

import json
import subprocess
import sys

import pytest

from coase.records import events as e
from coase.records import turns
from coase.records.next_steps import NextStep
from coase.records.runs import Merge
from coase.records.tasks import Evidence
from tests.support.histories import TIP, VERIFIED, begun, failed, journal, started, verified
from tests.support.repositories import edits, head, make_repository
from tests.support.shell import Shell


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "my project", {"src/limits.py": "LIMIT = 1\n"})


@pytest.fixture
def shell(repository, tmp_path):
    with Shell(repository.root / "src", tmp_path) as shell:
        yield shell


def test_without_runs_nothing_is_made_and_the_way_to_start_is_named(shell):
    assert "coase run SPEC" in shell.coase("status", expect=2)
    assert "coase run SPEC" in shell.coase("stop", expect=2)
    assert shell.json("runs") == []
    assert shell.json("daemon", "status")["pid"] is None
    assert not shell.places.state.exists()


def test_outside_a_repository_the_fix_is_named(tmp_path):
    assert "git init" in Shell(tmp_path, tmp_path).coase("status", expect=2)


def test_a_run_left_running_by_a_dead_daemon_is_interrupted(shell):
    journal(shell.places, "first", *begun(), *verified("root"), VERIFIED)
    journal(shell.places, "second", *begun())
    assert [(each["run"], each["state"]) for each in shell.json("runs")] == [
        ("first", "verified"),
        ("second", "interrupted"),
    ]
    assert "coase resume second" in shell.coase("status")
    assert "coase resume second" in shell.coase("watch")
    assert shell.json("status", "coase/first")["state"] == "verified"
    assert "Did you mean `second`?" in shell.coase("status", "secnod", expect=2)
    assert not shell.json("daemon", "status")["running"]


def test_status_loads_none_of_the_slow_libraries(shell):
    journal(shell.places, "r1", *begun())
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    program = f"{report}; from coase.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "status"], cwd=shell.folder, capture_output=True, check=True
    )
    loaded = set(done.stderr.decode().split())
    assert "typer" in loaded and not loaded & {"rich", "anyio", "pygit2", "litellm", "tree_sitter"}


def test_a_terminal_without_unicode_still_gets_the_tree(shell):
    journal(shell.places, "r1", *begun(), *started("a", title="Größe \udcff"))
    shell.environ["PYTHONIOENCODING"] = "ascii"
    assert "? a" in shell.coase("status")
    assert shell.json("status")["tasks"][1]["title"] == "Größe \udcff"


def test_a_receipt_shows_the_failing_check_and_where_the_work_is(shell):
    check = Evidence(command="make test", exit_code=2, commit=TIP, output="\x1b[31mtax is wrong")
    ended = failed(
        "a",
        verifier=check,
        result=TIP,
        next_step=NextStep(kind="text", subject="Run `coase retry a`."),
    )
    journal(shell.places, "r1", *begun(), *started("a"), ended)
    shown = shell.coase("receipts", "--task", "a")
    for part in ("`make test` exited 2", " tax is wrong", "bbbbbbbbbb (kept", "coase retry a"):
        assert part in shown
    assert "root" not in shown
    assert shell.json("receipts")[1]["verifier"]["exit_code"] == 2


def test_the_log_shows_calls_and_results_and_leads_to_the_reviewers(shell):
    arguments = json.dumps({"path": "a.py", "content": "one\ntwo\n"})
    calls = [
        {"id": "1", "function": {"name": "write", "arguments": arguments}},
        {"id": "2", "function": {"name": "edit", "arguments": "{oops"}},
    ]
    reply = {"role": "assistant", "content": "Writing.\x1b[2J", "tool_calls": calls}
    journal(
        shell.places,
        "r1",
        *begun(),
        *started("a"),
        turns.AgentStarted(
            agent="a", task="a", role="worker", system="Be good.", opening="Task: a"
        ),
        turns.Replied(agent="a", message=reply),
        turns.CallAnswered(agent="a", text="x" * 9000),
        turns.AgentStarted(agent="a/review", task="a", role="reviewer", system="", opening=""),
    )
    shown, whole = shell.coase("log", "a"), shell.coase("log", "a", "--full")
    for part in ("Task: a", "Writing.\n", "path: a.py", "      two", "{oops", "coase log a/review"):
        assert part in shown
    assert "left out" in shown and "Be good." not in shown
    assert "x" * 9000 in whole and "Be good." in whole
    assert shell.json("log", "a")[2] == reply
    assert "No agent has started" in shell.coase("log", "root")
    assert shell.coase("log") == shell.coase("log", "root")
    assert "Did you mean `root`?" in shell.coase("log", "rot", expect=2)


def test_a_merge_is_shown_with_both_sides_and_the_result(shell, repository):
    def commit(parent, value):
        return repository.commit(parent, edits({"src/limits.py": f"LIMIT = {value}\n"}), "Edit")

    base = head(repository)
    ours, theirs = commit(base, 2), commit(base, 3)
    merge = Merge(
        id="m1",
        path="src/limits.py",
        tasks=("first", "second"),
        state="pending",
        summary="The larger serves both.",
        change="second/1",
        base=base.commit,
        ours=ours.commit,
        theirs=theirs.commit,
        result=commit(ours, "max(2, 3)").commit,
    )
    journal(shell.places, "r1", *begun(), e.MergeProposed(merge=merge), VERIFIED)
    assert shell.json("merges")[0]["tasks"] == ["first", "second"]
    assert "The larger serves both." in shell.coase("merges")
    assert "coase merges show m1" in shell.coase("status")
    shown = shell.coase("merges", "show", "m1")
    order = ["from first", "+LIMIT = 2", "from second", "+LIMIT = 3", "+LIMIT = max(2, 3)"]
    assert sorted(order, key=shown.index) == order
    assert "Did you mean `m1`?" in shell.coase("merges", "show", "m11", expect=2)
