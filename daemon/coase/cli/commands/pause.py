"""`coase pause`."""

import sys

from coase.api.client import Client
from coase.cli.options import AsJson, Run
from coase.cli.screen import Screen
from coase.cli.steering import show_halted
from coase.service.runs import look, workspace


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Pause a run once its calls in flight end. It spends nothing more until `coase resume`."""
    places = workspace()
    found = look(places, run)
    if found.state == "running":
        Screen(sys.stderr).say("Pausing once the calls in flight end. `coase stop` would not wait.")
    status = Client(places).pause(found.run)
    show_halted(places, status, as_json=as_json)
