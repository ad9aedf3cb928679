"""Sending the user's word to a run."""

import os
import sys

from coase.api.client import Client
from coase.api.status import Status
from coase.cli.prompts import with_consent
from coase.cli.screen import Screen, say, show, show_json
from coase.cli.views.summary import in_brief
from coase.config.places import Places
from coase.records.runs import Caller
from coase.records.steering import Action
from coase.service.runs import every_run, find_run, workspace


def steer(run: str | None, action: Action) -> None:
    places = workspace()
    found, caller = find_run(places, run), Caller(environ=dict(os.environ))
    say(with_consent(lambda: Client(places).steer(found, caller, action)))


def show_halted(places: Places, status: Status, *, as_json: bool) -> None:
    """Whoever halts a run may believe that nothing is being spent any more."""
    if as_json:
        show_json(status.as_json())
    else:
        show(in_brief(status))
    for run in (each.run for each in every_run(places) if each.state == "running"):
        Screen(sys.stderr).say(f"Run {run} is still going. `coase stop {run}` stops it.")
