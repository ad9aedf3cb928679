"""`coase pause`."""

from coase.cli.options import AsJson, Run
from coase.cli.screen import warn
from coase.cli.steering import show_halted
from coase.service import control
from coase.service.runs import current_workspace, get_status


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Pause a run once its calls in flight end. It spends nothing more until `coase resume`."""
    places = current_workspace()
    found = get_status(places, run)
    if found.state == "running":
        warn("Pausing once the calls in flight end. `coase stop` would not wait.")
    status = control.pause(places, found.run)
    show_halted(places, status, as_json=as_json)
