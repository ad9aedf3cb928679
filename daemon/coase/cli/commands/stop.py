"""`coase stop`."""

from coase.api.client import Client
from coase.cli.options import AsJson, Run
from coase.cli.steering import show_halted
from coase.service.runs import find_run, workspace


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Stop a run at once. Its work is kept, and `coase resume` goes on with it."""
    places = workspace()
    status = Client(places).stop(find_run(places, run))
    show_halted(places, status, as_json=as_json)
