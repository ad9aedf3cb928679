"""A journal that release 0.1.0 wrote reads as it did then, and gains the newer typed fields.

The fixture holds scripted runs of that release, each renamed for what happens in it. The JSON
beside it is that release's output for `coase status --json` and `coase receipts --json`.
"""

import json
import lzma
from pathlib import Path

import pytest

from coase.api.status import Status
from coase.journal.ledger import Ledger
from coase.journal.state import RunState
from coase.journal.store import Entry, Journal
from coase.journal.transcript import Transcript
from coase.journal.upgrades import upgrade
from coase.records import events as e
from coase.records.next_steps import NextStep
from coase.records.tasks import (
    FollowDecision,
    Outcome,
    ReconcileDecisions,
    RepairBreakage,
    SplitFile,
    UndoChange,
)
from coase.reports.status import summarise
from tests.support.histories import opened

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = json.loads((FIXTURES / "release-0.1.0.json").read_text())
TRIGGERS = {
    "split": [SplitFile(path="all.py")],
    "update": [FollowDecision(decision="local", version=2)],
    "repair": [RepairBreakage(change="work:feature/2.2")],
    "merge": [UndoChange(change="work:second/2.1")],
    "reconcile": [ReconcileDecisions(), FollowDecision(decision="utc", version=1)],
}


@pytest.fixture
def journal(tmp_path):
    path = tmp_path / "journal.sqlite"
    path.write_bytes(lzma.decompress((FIXTURES / "release-0.1.0.sqlite.xz").read_bytes()))
    with Journal(path) as opened_journal:
        yield opened_journal


def status_of(journal, run):
    state = RunState.read(journal, run)
    return summarise(state, state.clock)


def without_new_keys(new, old):
    if isinstance(old, dict):
        return {key: without_new_keys(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [without_new_keys(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("run", RELEASED)
def test_a_run_gives_the_same_json_as_under_the_release(journal, run):
    receipts = [each.model_dump() for each in RunState.read(journal, run).tasks.receipts()]
    now = {"status": status_of(journal, run).as_json(), "receipts": receipts}

    assert without_new_keys(now, RELEASED[run]) == RELEASED[run]
    assert all(Transcript.read(journal, run, each).start for each in journal.agents(run))


@pytest.mark.parametrize("run", RELEASED)
def test_a_tasks_cause_becomes_its_trigger(journal, run):
    tasks = RunState.read(journal, run).tasks.values()

    assert [each.task.trigger for each in tasks if each.task.trigger] == TRIGGERS.get(run, [])


@pytest.mark.parametrize(
    ("run", "kinds"),
    [
        ("undo", ["other", "work", "work", "undo", "work"]),
        ("split", ["flag", "work", "work", "work"]),
        ("update", ["decision", "work"]),
    ],
)
def test_a_changes_prefix_becomes_its_kind(journal, run, kinds):
    landings = RunState.read(journal, run).landings

    assert [each.kind for each in landings.oldest_first()] == kinds


def test_an_undo_names_the_change_that_it_reverts(journal):
    state = RunState.read(journal, "undo")

    assert [each.undoes for each in state.undos.values()] == ["work:second/2.1"]
    assert state.work_of("second") == ["work:second/3.3"]


def test_stored_advice_is_kept_as_text(journal):
    receipt = RunState.read(journal, "failure").tasks["b"].receipt
    words = "It starts after `coase retry a` or `coase skip a`."

    assert (receipt.next_step, receipt.next_action) == (NextStep(kind="text", subject=words), words)


def test_an_error_pause_gains_its_cause(journal):
    receipts = RunState.read(journal, "error").tasks.receipts()

    assert status_of(journal, "error").as_json()["error_cause"] == "account"
    assert [each.error_cause for each in receipts] == ["account", "account"]


@pytest.mark.parametrize(
    ("detail", "cause"),
    [
        ("The disk is full. Free some space, or mend the disk. Nothing is lost.", "disk"),
        ("Coase itself failed: KeyError('Ray'). The daemon's log has the details.", "internal"),
        ("harness/codex cannot work. Usage limit reached\nCheck that it runs", "harness"),
        ("The Ray cluster at head:6379 has no node with a CPU.", "cluster"),
        ("Coase needs git, which is not on PATH. Install it.", "other"),
    ],
)
def test_the_cause_of_an_error_is_read_from_its_detail(detail, cause):
    stored = {"phase": "paused", "stop_reason": "error_threshold", "detail": detail}

    assert upgrade("RunEnded", stored)["error_cause"] == cause


def test_a_ready_plan_is_a_phase_and_resuming_carries_it_out(journal):
    ledger = Ledger(journal, "plan")
    assert ledger.state.phase == "planned" and status_of(journal, "plan").plan_ready

    ledger.record(e.RunResumed())

    assert (ledger.state.phase, ledger.state.only_planning) == ("running", False)


def test_a_status_from_the_releases_daemon_says_whether_its_plan_is_ready():
    statuses = [Status.model_validate(each["status"]) for each in RELEASED.values()]

    assert [each.run for each in statuses if each.plan_ready] == ["plan"]


def test_current_events_are_read_back_unchanged(journal):
    outcome = Outcome(state="failed", next_step=NextStep(kind="retry", subject="a"))
    events = [
        *(opened("a", trigger=each) for triggers in TRIGGERS.values() for each in triggers),
        e.ChangeLanded(change="undo:1", task="a", commit="c", parent="p", kind="work"),
        e.AttemptEnded(task="a", outcome=outcome),
        e.RunEnded.by_error("other", "Nothing is lost."),
    ]

    journal.append("new", [Entry(each, 0, 0) for each in events])

    assert [each.event for each in journal.entries("new")] == events
