"""`coase runs`."""

import time

from coase.api.status import Status
from coase.cli.looking import look, open_journal, recall, workspace
from coase.cli.options import AsJson
from coase.cli.screen import Line, Span, say, show, show_json, table
from coase.cli.views import words
from coase.config.places import Places

_HEADINGS = ("RUN", "STATE", "STARTED", "TOOK", "VERIFIED", "COST", "SPEC")


def command(as_json: AsJson = False) -> None:
    """List this workspace's runs, the latest last."""
    runs = _every_run(workspace())
    if as_json:
        show_json([status.as_json() for status in runs])
    elif runs:
        headings: Line = [Span(heading, "dim") for heading in _HEADINGS]
        show(table([headings, *map(_row, runs)], right={3, 4, 5}))
    else:
        say("This workspace has no runs yet. Start one with `coase run SPEC`.")


def _every_run(places: Places) -> list[Status]:
    """The daemon is asked only about those that are running, so that it loads no others."""
    if not places.journal.exists():
        return []
    with open_journal(places) as journal:
        recalled = [recall(places, run) for run in journal.runs()]
    return [look(places, each.run) if each.state == "running" else each for each in recalled]


def _row(status: Status) -> Line:
    verified = sum(task.state == "verified" for task in status.tasks)
    return [
        status.run,
        words.state(status.state),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(status.started_at)),
        words.duration(status.seconds),
        f"{verified:,}/{len(status.tasks):,}",
        words.cost(status.cost),
        words.some(status.spec, 30),
    ]
