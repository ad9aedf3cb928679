"""`coase watch`."""

from coase.cli.attending import Attendant
from coase.cli.looking import look, workspace
from coase.cli.options import Run
from coase.cli.views.news import News


def command(run: Run = None) -> None:
    """Follow a run live until it ends. Ctrl-C leaves it running."""
    places = workspace()
    Attendant(places, News()).watch(look(places, run))
