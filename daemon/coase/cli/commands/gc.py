"""`coase gc`."""

import os
import time
from typing import Annotated, BinaryIO

import anyio
import typer

from coase.api import lifetime, process
from coase.checkouts.cluster import maintenance
from coase.checkouts.cluster.uploads import node_cache_name
from coase.checkouts.disk import remove, size
from coase.cli.screen import Span, say
from coase.config.places import Places
from coase.delivery.cleanup import delete_run, unapplied_work
from coase.delivery.index import SCRATCH_PREFIX
from coase.delivery.origin import BRANCHES
from coase.delivery.worktree import UserWorktree
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.records.errors import CoaseError
from coase.records.text import count
from coase.service.runs import find_run, open_journal, workspace

_DAY_SECONDS = 24 * 60 * 60


def command(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Remove these, whatever their age."),
    ] = None,
    days: Annotated[
        int, typer.Option("--days", min=0, metavar="N", help="Keep the runs of the last N days.")
    ] = 30,
    unapplied: Annotated[
        bool, typer.Option("--unapplied", help="Remove runs even if their work is then lost.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove checkouts and old runs. `why` and `run --changed` then no longer know those runs."""
    places = workspace()
    if dry_run:
        _collect(places, runs or [], days, unapplied=unapplied, dry_run=True)
        return
    with _without_daemon(places):
        _collect(places, runs or [], days, unapplied=unapplied, dry_run=False)
        with UserWorktree(places.root).locked():
            for leftover in places.state.glob(f"{SCRATCH_PREFIX}*"):  # From a killed daemon.
                remove(leftover)


def _without_daemon(places: Places) -> BinaryIO:
    """The daemon's own lock, so that none starts meanwhile. An idle one is sent away."""
    if (greeting := lifetime.greet(places)) and not greeting.busy:
        lifetime.dismiss(places)
    if lock := process.take_lock(places):
        return lock
    raise CoaseError("The daemon is at work here. Wait for its runs to end, or run `coase stop`.")


def _collect(
    places: Places, named: list[str], days: int, *, unapplied: bool, dry_run: bool
) -> None:
    removed = "Would remove" if dry_run else "Removed"
    named = [find_run(places, each) for each in named]
    _clear_cache(places, removed, dry_run=dry_run)  # First, since forgetting a run takes room.
    _clear_nodes(places, removed, dry_run=dry_run)
    if places.journal.exists():
        repository, worktree = Repository(places.root), UserWorktree(places.root)
        with open_journal(places) as journal:
            recent = 0
            # The latest run stays unless it is named, since `run --changed` starts from it.
            for run in dict.fromkeys(named) or journal.runs()[:-1]:
                state = RunState.read(journal, run)
                if not named and time.time() - state.started_at < days * _DAY_SECONDS:
                    recent += 1
                elif worktree.worktrees_on(BRANCHES + state.branch):
                    say(f"Kept run {run}: its branch is checked out.")
                elif not unapplied and (reason := unapplied_work(repository, state)):
                    say(f"Kept run {run}: {reason}. ", Span("--unapplied removes it.", "dim"))
                else:
                    if not dry_run:
                        delete_run(repository, journal, state)
                    say(f"{removed} run {run}.")
        if recent:
            say(f"Kept the latest run, and {recent:,} more from the last {count(days, 'day')}.")


def _clear_cache(places: Places, removed: str, *, dry_run: bool) -> None:
    if not places.cache.exists():
        say("There are no checkouts to remove.")
        return
    cleared = size(places.cache)
    if not dry_run:
        remove(places.cache)
    say(f"{removed} {cleared / 1e6:,.1f} MB of checkouts and downloaded packages.")


def _clear_nodes(places: Places, removed: str, *, dry_run: bool) -> None:
    if not (name := node_cache_name(places)):
        return
    try:
        cleared = anyio.run(maintenance.clear, name, places, os.environ, dry_run)
    except CoaseError as error:
        say(f"Kept the checkouts on the cluster. {error}")
        return
    if cleared is not None:
        say(f"{removed} {cleared / 1e6:,.1f} MB of checkouts and git objects on the cluster.")
