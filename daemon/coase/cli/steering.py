"""Code that the steering commands share."""

from coase.api.status import Status
from coase.cli.prompts import with_consent
from coase.cli.screen import say, show, show_json, warn
from coase.cli.views.summary import in_brief
from coase.config.places import Places
from coase.records.steering import Action
from coase.service import control
from coase.service.runs import current_workspace, list_runs


def steer(run: str | None, action: Action) -> None:
    say(with_consent(lambda: control.steer(current_workspace(), run, action)))


def show_halted(places: Places, status: Status, *, as_json: bool) -> None:
    """Prints a paused or stopped run, and warns of other runs that are still spending."""
    if as_json:
        show_json(status.as_json())
    else:
        show(in_brief(status))
    for run in (each.run for each in list_runs(places) if each.state == "running"):
        warn(f"Run {run} is still going. `coase stop {run}` stops it.")
