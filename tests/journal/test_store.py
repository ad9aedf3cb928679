import contextlib
import sqlite3

import pytest

from coase.journal.ledger import Ledger
from coase.journal.state import RunState
from coase.journal.store import FORMAT, Journal
from coase.records import events as e
from coase.records.errors import CoaseError
from coase.records.runs import Origin

START = e.RunStarted(origin=Origin(branch="main", head="abc", base="abc"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.sqlite"


def test_another_process_reads_the_same_state_whatever_the_text(path):
    with Journal(path) as journal, Journal(path) as reader:
        ledger = Ledger(journal, "r")

        ledger.record(START, e.Noticed(text="\0 \udcff 설계"), e.FilesMeasured(lines={"\udcff": 1}))

        assert vars(RunState.read(reader, "r")) == vars(ledger.state)


def test_a_summary_is_valid_for_one_version_until_the_next_event_and_is_deleted_with_its_run(path):
    with Journal(path) as journal:
        ledger = Ledger(journal, "r")
        ledger.record(START)
        assert journal.summary("r", "1.0") is None

        journal.save_summary("r", "1.0", "Begun.")
        Ledger(journal, "other").record(START)
        assert (journal.summary("r", "1.0"), journal.summary("r", "1.1")) == ("Begun.", None)

        ledger.record(e.Noticed(text="Later."))
        assert journal.summary("r", "1.0") is None

        journal.save_summary("r", "1.0", "Went on.")
        journal.delete_run("r")
    assert b"Went on." not in path.read_bytes()


def test_the_clock_stands_still_while_a_run_is_paused(path):
    with Journal(path) as journal:
        ledger = Ledger(journal, "r")
        ledger.record(START, e.RunEnded(phase="paused", stop_reason=None))

        assert ledger.clock == ledger.clock == Ledger(journal, "r").clock


def test_a_run_is_found_by_its_id_or_branch_or_as_the_latest(path):
    with Journal(path) as journal:
        for run in ("first", "second"):
            Ledger(journal, run).record(START)

        assert [journal.find(each) for each in (None, "first", "coase/first")] == [
            "second",
            "first",
            "first",
        ]
        with pytest.raises(CoaseError, match="Did you mean `first`"):
            journal.find("frist")


def test_a_journal_from_a_newer_version_is_left_alone(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")

    with pytest.raises(CoaseError, match="Upgrade Coase"):
        Journal(path)


def test_a_damaged_journal_is_named_and_left_alone(path):
    path.write_bytes(b"This is no database. " * 100)

    with pytest.raises(CoaseError, match="Move it away"):
        Journal(path)

    assert path.read_bytes().startswith(b"This is no database.")
