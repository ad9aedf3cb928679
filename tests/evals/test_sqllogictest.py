"""The runner, tested on SQLite itself: in its own process, and as an engine behind the pipe."""

import shlex
import sqlite3
import sys

import pytest

from coase.evals.sqllogictest import main
from tests.support.sql import ENGINE, HASH, SCRIPT


@pytest.fixture
def run(tmp_path, capsys):
    def run(script, engine=None, *options):
        (tmp_path / "a.test").write_bytes(script.encode())
        command = ["--engine", shlex.join([sys.executable, "-c", engine])] if engine else []
        main([str(tmp_path), *command, *options])
        return capsys.readouterr().out.splitlines()

    return run


@pytest.mark.parametrize("engine", [None, ENGINE], ids=["inside", "piped"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_sqlite_passes_every_kind_of_record(run, engine, newline):
    assert run(SCRIPT.replace("\n", newline), engine) == ["score: 8/8"]


@pytest.mark.parametrize("value", ["0.0625", "-2.0005", "1.0/3", "1e15"])
def test_reals_are_written_as_sqlite_writes_them(run, value):
    database = sqlite3.connect(":memory:")
    [text] = database.execute(f"SELECT printf('%.3f', {value})").fetchone()
    database.close()
    assert run(f"query R\nSELECT {value}\n----\n{text}\n") == ["score: 1/1"]


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ("3.000", "3.001", "expected"),
        (HASH, "0" * 32, "expected"),
        ("a + 0", "a + 1", "labelled same"),
        ("query IIR", "query II", "2 columns"),
        ("FROM absent", "FROM t", "should have failed"),
        ("WHERE 0", "WHERE 1", "expected []"),
    ],
)
def test_a_wrong_answer_fails_its_record_alone(run, right, wrong, reason):
    failure, score = run(SCRIPT.replace(right, wrong))
    assert reason in failure and score == "score: 7/8"


@pytest.mark.parametrize("engine", ["exit()", "print('score: 1')", "input(); input()"])
def test_an_engine_that_dies_prints_nonsense_or_hangs_scores_nothing(run, engine):
    assert run(SCRIPT, engine, "--timeout", "0.3")[-1] == "score: 0/8"


def test_an_unknown_record_is_refused_with_its_line(run, capsys):
    with pytest.raises(SystemExit):
        run("\nloop i 0 9\n")
    assert "a.test:2" in capsys.readouterr().err
