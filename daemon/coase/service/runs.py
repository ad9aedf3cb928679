"""Reading about runs, without starting a daemon or making a journal."""

from pathlib import Path
from typing import TYPE_CHECKING

from coase.api.client import Client
from coase.api.lifetime import greet
from coase.api.status import Status
from coase.config.places import Places
from coase.records.errors import CoaseError

if TYPE_CHECKING:
    from coase.journal.progress import RunTasks
    from coase.journal.state import RunState
    from coase.journal.store import Journal

# The journal's modules are imported where they are used: with a daemon to ask, `status` needs none.


def workspace() -> Places:
    try:
        return Places.around(Path.cwd())
    except FileNotFoundError:
        raise CoaseError("The current folder no longer exists. Change to another.") from None


def open_journal(places: Places) -> "Journal":
    from coase.journal.store import Journal

    if not places.journal.exists():
        raise CoaseError("This workspace has no runs yet. Start one with `coase run SPEC`.")
    return Journal(places.journal)


def find_run(places: Places, run: str | None) -> str:
    with open_journal(places) as journal:
        return journal.find(run)


def read_state(places: Places, run: str | None) -> "RunState":
    from coase.journal.state import RunState

    with open_journal(places) as journal:
        return RunState.read(journal, journal.find(run))


def read_tasks(places: Places, run: str | None) -> "RunTasks":
    """A run's tasks, with an end that a kill or a full disk has kept out of the journal."""
    from coase.records.events import RunEnded

    state = read_state(places, run)
    if state.phase == "running" and (now := look(places, state.run)).state != "running":
        state = read_state(places, state.run)
        state.apply_ending(
            RunEnded(
                phase=now.state,
                stop_reason=now.stop_reason,
                error_cause=now.error_cause,
                detail=now.detail,
            )
        )
    return state.tasks


def look(places: Places, run: str | None) -> Status:
    return Client(places).look(run) or recall(places, run)


def every_run(places: Places) -> list[Status]:
    """The daemon is asked only about those that are running, so that it loads no others."""
    if not places.journal.exists():
        return []
    with open_journal(places) as journal:
        runs = journal.runs()
    recalled = [recall(places, run) for run in runs]
    return [look(places, each.run) if each.state == "running" else each for each in recalled]


def recall(places: Places, run: str | None) -> Status:
    """The run as the journal has it. Without a daemon, it is not running, whatever that says."""
    from coase.reports.stored import stored_status

    with open_journal(places) as journal:
        run = journal.find(run)
        stored = stored_status(journal, run)
    # On a full disk the journal has one reader at a time, so it is closed first.
    return stored or _work_out(places, run)


def _work_out(places: Places, run: str) -> Status:
    from coase.journal.state import ORPHANED
    from coase.reports.status import summarise

    state = read_state(places, run)
    if state.phase == "running" and not greet(places):
        state.apply_ending(ORPHANED)
    return summarise(state, state.clock)
