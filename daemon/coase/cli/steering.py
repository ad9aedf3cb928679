"""Sending the user's word to a run."""

import os

from coase.api.client import Client
from coase.cli.asking import with_consent
from coase.cli.looking import find_run, workspace
from coase.cli.screen import say
from coase.records.runs import Caller
from coase.records.steering import Action


def steer(run: str | None, action: Action) -> None:
    places = workspace()
    found, caller = find_run(places, run), Caller(environ=dict(os.environ))
    say(with_consent(lambda: Client(places).steer(found, caller, action)))
