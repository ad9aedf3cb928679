"""`coase runs`."""

import time

from coase.api.status import Status
from coase.cli.options import AsJson
from coase.cli.screen import Line, Span, say, show, show_json, table
from coase.cli.views import words
from coase.service.runs import every_run, workspace

_HEADINGS = ("RUN", "STATE", "STARTED", "TOOK", "VERIFIED", "COST", "SPEC")


def command(as_json: AsJson = False) -> None:
    """List this workspace's runs, the latest last."""
    runs = every_run(workspace())
    if as_json:
        show_json([status.as_json() for status in runs])
    elif runs:
        headings: Line = [Span(heading, "dim") for heading in _HEADINGS]
        show(table([headings, *map(_row, runs)], right={3, 4, 5}))
    else:
        say("This workspace has no runs yet. Start one with `coase run SPEC`.")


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
