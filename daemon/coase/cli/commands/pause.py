"""`coase pause`."""

from coase.api.client import Client
from coase.cli.looking import find_run, workspace
from coase.cli.options import AsJson, Run
from coase.cli.screen import show, show_json
from coase.cli.views.summary import in_brief


def command(run: Run = None, as_json: AsJson = False) -> None:
    """Pause a run. It spends no money and no time until `coase resume`."""
    places = workspace()
    status = Client(places).pause(find_run(places, run))
    if as_json:
        show_json(status.as_json())
    else:
        show(in_brief(status))
