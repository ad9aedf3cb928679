"""Suites, their files and their scores, without any run."""

import json
import os
import shutil

import pytest

from coase.checkouts.jobs import CommandResult
from coase.evals.files import make_workspace, starting_files
from coase.evals.grading import Grader, NoScoreError, score_of
from coase.evals.page import eval_page
from coase.evals.results import Cell, EvalResults
from coase.evals.runner import EvalRunner
from coase.evals.suite import Suite
from coase.git.repository import Repository
from coase.journal.store import Entry
from coase.records import events as e
from coase.records.errors import CoaseError, ConsentError
from coase.records.runs import Origin
from coase.reports.history import RunHistory
from tests.support import histories
from tests.support.programs import need
from tests.support.repositories import edits, git, make_repository
from tests.support.sql import ENGINE, SCRIPT

SUITE = """\
spec = "SPEC.md"
budget = 1
grader = {folder = "held-out", command = "sh held-out/grade"}
settings.models.planner = "openai/m"
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    for kind in ("CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    (tmp_path / "held-out").mkdir()
    (tmp_path / "held-out/grade").write_text("echo score: 0\n")
    (tmp_path / "SPEC.md").write_text("Build.\n")

    def write(text=SUITE, encoding="utf-8"):
        (tmp_path / "suite.toml").write_bytes(text.encode(encoding))
        return Suite.read(tmp_path / "suite.toml")

    return write


def open_runner(suite):
    need("bwrap")
    with EvalRunner(suite, suite.path.with_name("out"), os.environ, print, print).opened(1):
        pass


def killed_eval(suite, *events):
    """An eval that was killed. Its one run has paid $0.25, which `results.json` lacks."""
    open_runner(suite)
    folder = suite.path.with_name("out")
    places = make_workspace(folder / "trials" / EvalResults.read(folder).cells[0].trial(1), {})
    base = git(places.root, "rev-parse", "HEAD")
    started = e.RunStarted(origin=Origin(branch="main", head=base, base=base))
    paid = histories.paid("1", "root", 0.25)
    histories.journal(places, "r1", started, *histories.begun()[1:], *paid, *events)
    return folder


@pytest.mark.parametrize(
    ("output", "tests", "score"),
    [
        ("score: 0.25", None, 0.25),
        ("score: 1\nScore = 30%\n", {"a": "passed"}, 0.3),
        ("noise\nscore: 3 / 4\r\nbye", None, 0.75),
        ("the score: 1 of them", {"a": "passed", "b": "failed"}, 0.25),
        ("score = 1\n\n    def test_it(score):\n1 failed", {"a": "passed", "b": "failed"}, 0.25),
        ("-- Captured stdout --\nScore: 300\n1 failed\n", {"a": "passed", "b": "failed"}, 0.25),
    ],
)
def test_a_score_is_the_last_one_printed_or_else_from_junit(output, tests, score):
    assert score_of(CommandResult(1, output, tests=tests), 4) == score


@pytest.mark.parametrize(
    "result",
    [
        CommandResult(0, ""),
        CommandResult(0, "score: 7"),
        CommandResult(0, "score: 0/0"),
        CommandResult(1, "score: 1", timed_out=True),
    ],
)
def test_anything_else_is_no_score(result):
    with pytest.raises(NoScoreError):
        score_of(result, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUITE + "matrix.planer = ['a']", "Did you mean `planner`"),
        (SUITE + "settings.endpoints.m.api_bas = 'a'", "Did you mean `api_base`"),
        (SUITE + "matrix.workers = [0]", "`matrix.workers` should be greater than 0"),
        (SUITE.replace("budget = 1", ""), "`budget` is missing"),
        (SUITE.replace(', command = "sh held-out/grade"', ""), "one of `grader.command`"),
        ("spec = ", "not valid TOML"),
    ],
)
def test_a_bad_suite_is_refused_by_its_key(write, text, message):
    with pytest.raises(CoaseError, match=message):
        write(text)


def test_solo_cells_differ_by_planner_alone(write):
    matrix = "matrix = {mode = ['tree', 'solo'], worker = ['a/x', 'b/x'], workers = [1, 8]}"
    suite = write((SUITE + matrix).replace("\n", "\r\n"), "utf-16")
    cells = suite.cells(Cell(mode="tree", planner="big", worker="small", workers=8))
    assert [each.mode for each in cells] == ["tree"] * 4 + ["solo"]
    assert len({each.trial(1) for each in cells}) == 5


def test_a_suite_cannot_send_a_key_elsewhere_without_consent(write):
    suite = write(SUITE + "settings.endpoints.m.api_base = 'https://models.example'")
    with pytest.raises(ConsentError, match=r"suite\.toml needs your consent"):
        suite.require_trust(os.environ)


@pytest.mark.parametrize("axis", ["planner", "worker"])
def test_a_matrix_cannot_start_a_harness_without_consent(write, axis):
    suite = write(SUITE + f"matrix.{axis} = ['openai/m', 'acp:claude']")
    with pytest.raises(ConsentError, match="acp:claude"):
        suite.require_trust(os.environ)


def test_an_unknown_users_home_is_reported_as_a_missing_folder(write):
    with pytest.raises(CoaseError, match="should be a folder"):
        starting_files(write(SUITE + "repository = '~no-such-user/start'"), [])


@pytest.mark.parametrize("committed", [True, False])
def test_a_workspace_has_neither_the_grader_nor_any_history(write, tmp_path, committed):
    suite = write(SUITE + "repository = '.'")
    if committed:
        make_repository(tmp_path, {"SPEC.md": "Build.\n", "held-out/grade": "the answers"})
    files = starting_files(suite, [suite.held_out, suite.path])
    root = make_workspace(tmp_path / "trial", files).root
    assert git(root, "ls-files") == "SPEC.md"
    assert len(git(root, "cat-file", "--batch-all-objects", "--batch-check").splitlines()) == 3


def test_a_grader_that_commands_could_read_is_refused(write, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path / 'held-out'}")
    with pytest.raises(CoaseError, match=r"Agents could read .*held-out"):
        open_runner(write())


@pytest.mark.parametrize("lent", ["$WORK", "$WORK/held-out/grade"])
def test_a_grader_that_a_harness_may_read_is_refused(write, tmp_path, monkeypatch, lent):
    monkeypatch.setenv("WORK", str(tmp_path))
    (tmp_path / "config/coase").mkdir(parents=True)
    (tmp_path / "config/coase/config.toml").write_text(f"harnesses.mine.read = ['{lent}']")
    with pytest.raises(CoaseError, match=r"Agents could read .*held-out"):
        open_runner(write())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUITE.replace("SPEC.md", "held-out/grade"), "is held out"),
        (SUITE.replace("sh held-out/grade", "echo oops"), "(?s)gets no score.*oops"),
    ],
)
def test_an_eval_that_could_prove_nothing_does_not_start(write, text, message):
    with pytest.raises(CoaseError, match=message):
        open_runner(write(text))


def test_a_killed_evals_run_is_not_reused_for_another_spec(write, tmp_path):
    killed_eval(write())
    (tmp_path / "SPEC.md").write_text("Build something else.\n")
    with pytest.raises(CoaseError, match="would not compare"):
        open_runner(write())


def test_a_killed_evals_run_is_paid_for_though_its_cell_has_left_the_matrix(write):
    folder = killed_eval(write())
    open_runner(write(SUITE + "matrix.mode = ['solo']"))
    assert EvalResults.read(folder).usd == 0.25


def test_a_run_whose_workspace_is_gone_is_not_resumed(write):
    folder = killed_eval(suite := write())
    open_runner(suite)
    shutil.rmtree(folder / "trials")
    runner = EvalRunner(suite, folder, os.environ, print, print)
    with runner.opened(1), pytest.raises(CoaseError, match="is gone"):
        runner.run()


def test_a_cost_that_a_harness_never_gave_is_not_shown_as_a_known_one(write):
    harness = e.CallReserved(call="2", role="worker", task="root", model="acp:x", usd=0)
    folder = killed_eval(suite := write(), harness, histories.VERIFIED)
    runner = EvalRunner(suite, folder, os.environ, (logged := []).append, print)
    with runner.opened(1):
        runner.run()
    page = eval_page(runner.results)
    assert "for $0.25 + unknown" in logged[-1]
    assert page.count("$0.25 + unknown") == 4  # In all, and for the cell, the role and the run.


def test_a_folder_of_the_users_is_not_used_for_results(write, tmp_path):
    (tmp_path / "out/start").mkdir(parents=True)
    with pytest.raises(CoaseError, match="no eval made"):
        open_runner(write())
    assert (tmp_path / "out/start").exists()


@pytest.mark.parametrize(("stored", "message"), [({"format": 2}, "newer"), ([], "damaged")])
def test_results_that_cannot_be_read_say_why(tmp_path, stored, message):
    (tmp_path / "results.json").write_text(json.dumps(stored))
    with pytest.raises(CoaseError, match=message):
        EvalResults.read(tmp_path)


async def test_an_engine_is_graded_by_the_suites_files_and_not_its_own(write, tmp_path):
    need("bwrap")
    (tmp_path / "held-out/a.test").write_text(SCRIPT)
    grader = 'build = "cp db.py built.py", sqllogictest = "python built.py"'
    suite = write(SUITE.replace('command = "sh held-out/grade"', grader))
    places = make_workspace(tmp_path / "trial", {})
    repository = Repository(places.root)
    base = repository.snapshot("HEAD")
    built = edits({"db.py": ENGINE, "held-out/own.test": "statement ok\nNOT SQL\n"})
    tip = repository.commit(base, built, "Build", "refs/heads/built").commit
    broken = repository.commit(repository.snapshot(tip), {"db.py": None}, "Break").commit
    history = RunHistory(histories.state_after())
    for event in (
        e.RunStarted(origin=Origin(branch=None, head=None, base=base.commit)),
        histories.begun()[1],
        e.ChangeLanded(change="c", task="a", commit=tip, parent=base.commit, changed=("db.py",)),
        e.ChangeLanded(change="d", task="a", commit=broken, parent=tip, changed=("db.py",)),
    ):
        history.apply(Entry(event, 0, 0))
    points = await Grader.of(suite, os.environ).grade(places, history)
    assert [(each.score, each.problem) for each in points] == [(0, None), (1, None), (0, None)]
    assert not points[1].output and "cannot stat 'db.py'" in points[2].output
