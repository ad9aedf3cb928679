"""`coase stop`."""

from coase.cli.options import AsJson, Run
from coase.cli.steering import show_halted
from coase.service import control
from coase.service.runs import current_workspace


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Stop a run at once. Its work is kept, and `coase resume` goes on with it."""
    places = current_workspace()
    status = control.stop(places, run)
    show_halted(places, status, as_json=as_json)
