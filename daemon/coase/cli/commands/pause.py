"""`coase pause`."""

import sys

from coase.api.client import Client
from coase.cli.looking import look, workspace
from coase.cli.options import AsJson, Run
from coase.cli.screen import Screen, show, show_json
from coase.cli.views.summary import in_brief


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Pause a run. It spends no money and no time until `coase resume`."""
    places = workspace()
    found = look(places, run)
    if found.state == "running":
        Screen(sys.stderr).say("Pausing once the calls in flight end. `coase stop` would not wait.")
    status = Client(places).pause(found.run)
    if as_json:
        show_json(status.as_json())
    else:
        show(in_brief(status))
