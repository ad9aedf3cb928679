"""Suites, their files and their scores, without any run."""

import json
import os

import pytest

from coase.checkouts.results import Ran
from coase.evals.campaign import Campaign
from coase.evals.grading import Grader
from coase.evals.materials import make_workspace, starting_files
from coase.evals.results import Cell, Results
from coase.evals.scores import NoScoreError, score_of
from coase.evals.suite import Suite
from coase.git.repository import Repository
from coase.journal.store import Entry
from coase.records import events as e
from coase.records.errors import CoaseError, ConsentError
from coase.records.runs import Origin
from coase.reports.history import History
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


def open_campaign(suite):
    need("bwrap")
    with Campaign(suite, suite.path.with_name("out"), os.environ, print, print).opened(1):
        pass


@pytest.mark.parametrize(
    ("output", "tests", "score"),
    [
        ("score: 0.25", None, 0.25),
        ("score: 1\nScore = 30%\n", {"a": True}, 0.3),
        ("noise\nscore: 3 / 4\r\nbye", None, 0.75),
        ("the score: 1 of them", {"a": True, "b": False}, 0.25),
    ],
)
def test_a_score_is_the_last_one_printed_or_else_from_junit(output, tests, score):
    assert score_of(Ran(1, output, tests=tests), 4) == score


@pytest.mark.parametrize(
    "ran",
    [Ran(0, ""), Ran(0, "score: 7"), Ran(0, "score: 0/0"), Ran(1, "score: 1", timed_out=True)],
)
def test_anything_else_is_no_score(ran):
    with pytest.raises(NoScoreError):
        score_of(ran, None)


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


def test_a_suite_cannot_send_a_key_elsewhere_unasked(write):
    suite = write(SUITE + "settings.endpoints.m.api_base = 'https://models.example'")
    with pytest.raises(ConsentError, match=r"suite\.toml asks for more"):
        suite.require_trust(os.environ)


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
        open_campaign(write())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUITE.replace("SPEC.md", "held-out/grade"), "is held out"),
        (SUITE.replace("sh held-out/grade", "echo oops"), "(?s)gets no score.*oops"),
    ],
)
def test_an_eval_that_could_prove_nothing_does_not_start(write, text, message):
    with pytest.raises(CoaseError, match=message):
        open_campaign(write(text))


def test_a_folder_of_the_users_is_not_taken_for_results(write, tmp_path):
    (tmp_path / "out/start").mkdir(parents=True)
    with pytest.raises(CoaseError, match="no eval made"):
        open_campaign(write())
    assert (tmp_path / "out/start").exists()


@pytest.mark.parametrize(("stored", "message"), [({"format": 2}, "newer"), ([], "damaged")])
def test_results_that_cannot_be_read_say_why(tmp_path, stored, message):
    (tmp_path / "results.json").write_text(json.dumps(stored))
    with pytest.raises(CoaseError, match=message):
        Results.read(tmp_path)


async def test_an_engine_is_graded_by_the_suites_files_and_not_its_own(write, tmp_path):
    need("bwrap")
    (tmp_path / "held-out/a.test").write_text(SCRIPT)
    suite = write(SUITE.replace('command = "sh held-out/grade"', 'sqllogictest = "python db.py"'))
    places = make_workspace(tmp_path / "trial", {})
    repository = Repository(places.root)
    base = repository.snapshot("HEAD")
    built = edits({"db.py": ENGINE, "held-out/own.test": "statement ok\nNOT SQL\n"})
    tip = repository.commit(base, built, "Build", "refs/heads/built").commit
    history = History(histories.state_after())
    for event in (
        e.RunStarted(origin=Origin(branch=None, head=None, base=base.commit)),
        histories.begun()[1],
        e.ChangeLanded(change="c", task="a", commit=tip, parent=base.commit, changed=("db.py",)),
    ):
        history.apply(Entry(event, 0, 0))
    points = await Grader.of(suite, os.environ).grade(places, history)
    assert [(each.score, each.problem) for each in points] == [(0, None), (1, None)]
